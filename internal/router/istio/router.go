package istio

import (
	"context"

	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/lists"
)

// istioRouter is the Router of both kinds.
type istioRouter struct {
	router.InPlace
	isolator
}

var _ router.Isolator = istioRouter{}

// Validate checks that the DestinationRules and the other VirtualServices allow the traffic.
func (istioRouter) Validate(ctx context.Context, s router.Scope, r router.Route, t router.Traffic) error {
	if r.Kind.Name != VirtualService || r.Dialect == router.Script {
		return nil
	}
	served := s.Served(r)
	if len(served) > 0 {
		s.Warn(r.Kind.Caveats(r.Object, t)...)
	}
	for _, service := range served {
		if err := validateMatch(ctx, s, r, s.Split(service), t); err != nil {
			return err
		}
	}
	if goesBySubset(r) {
		return s.ValidateIsolation(ctx)
	}
	for _, service := range served {
		if rules, err := rulesIn(ctx, s, s.Namespace, r.Namespace); err != nil {
			s.Warnf("the DestinationRules of Service/%s were not checked: %v", service, err)
		} else {
			s.Warn(LostPolicies(router.Objects(rules), s.Split(service))...)
		}
	}
	return nil
}

// validateMatch checks a match against the VirtualServices that a gateway merges with r.
func validateMatch(ctx context.Context, s router.Scope, r router.Route, split router.Split, t router.Traffic) error {
	if !CopiesCatchAll(r.Object, split, t) {
		return nil
	}
	others, everywhere, err := router.Neighbours(ctx, s, r)
	if err != nil {
		return err
	} else if !everywhere {
		s.Warnf("VirtualServices outside %s may not be listed; if one has a host of %s, the match can take its requests", r.Namespace, r)
	}
	return ValidateMerged(router.Objects(others), r.Object, split, t)
}

// rulesIn lists the DestinationRules of some namespaces.
func rulesIn(ctx context.Context, s router.Scope, namespaces ...string) (rules []router.Route, err error) {
	kind, err := router.ServedKind(ctx, s.View, ruleKind(), DestinationRule)
	if err != nil {
		return nil, err
	}
	for _, namespace := range lists.Distinct(namespaces) {
		found, err := router.List(ctx, s.View, kind, namespace, "")
		if err != nil {
			return nil, err
		}
		rules = append(rules, found...)
	}
	return rules, nil
}
