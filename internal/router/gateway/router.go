package gateway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/router"
)

// gatewayRouter is the Router of all the kinds.
type gatewayRouter struct {
	router.InPlace
	finder
	rulePolicies
	parentStatus
}

var _ interface {
	router.Finder
	router.PolicyValidator
	router.Pacer
	router.Reporter
	router.Introducer
} = gatewayRouter{}

// Admit leaves out a route that was found, that a release can do without, and that it may not edit.
func (g gatewayRouter) Admit(ctx context.Context, s router.Scope, r router.Route) (router.Admission, error) {
	admission, err := g.InPlace.Admit(ctx, s, r)
	admission.BuiltIn = r.Kind.Streams && r.Dialect == ""
	if err != nil || s.Named || !r.Kind.Optional && (r.Namespace == s.Namespace || !InMesh(r.Object)) {
		return admission, err
	}
	missing, err := s.View.Missing(ctx, r.Namespace, []kube.Need{r.Kind.Need()})
	if len(missing) > 0 {
		admission.WhyNot = fmt.Sprintf("missing permission in namespace %s: %s", r.Namespace, strings.Join(missing, ", "))
	}
	return admission, err
}

// Validate checks that the grants and the gateways allow the traffic.
func (gatewayRouter) Validate(ctx context.Context, s router.Scope, r router.Route, t router.Traffic) error {
	if passesOver(s, r, t) {
		if t = (router.Traffic{Weight: t.Weight}); t.IsZero() {
			s.Warnf("%s forwards connections, which stay on the stable pods until a weight is set", r)
			return nil
		}
		s.Warnf("%s forwards connections, which go by the weight alone", r)
	}
	if err := cmp.Or(validateStanding(s, r), validateCookieSupport(s, r, t)); err != nil {
		return err
	}
	for _, service := range s.Served(r) {
		if err := validateGrant(ctx, s, r, names.Canary(service)); err != nil {
			return err
		}
	}
	if t.Mirror == 0 {
		return nil
	}
	features, err := neededFeatures(s, r, t)
	if err != nil || len(features) == 0 {
		return err
	}
	return validateMirrorSupport(ctx, s, r, features)
}

// Edits gives only the weight to a route that it passes over.
func (g gatewayRouter) Edits(ctx context.Context, s router.Scope, r router.Route, goal router.Goal) ([]kube.Change, error) {
	if passesOver(s, r, goal.Traffic) {
		goal.Traffic = router.Traffic{Weight: goal.Traffic.Weight}
	}
	return g.InPlace.Edits(ctx, s, r, goal)
}

// passesOver reports whether a route of connections is spared what the other routes do with requests.
func passesOver(s router.Scope, r router.Route, t router.Traffic) bool {
	return r.Kind.Streams && r.Dialect == "" && (len(t.Matches) > 0 || t.Mirror > 0 || t.Sticky != nil) &&
		slices.ContainsFunc(s.Recorded(), func(other router.Route) bool { return !other.Kind.Streams })
}

// validateStanding refuses the first traffic on a route that every parent rejects, and warns of its lesser faults.
func validateStanding(s router.Scope, r router.Route) error {
	if s.HasTraffic || len(s.Served(r)) == 0 {
		return nil
	}
	standing := r.Kind.Standing(r.Object)
	if standing.Rejected {
		return fault.Invalid.Errorf("no parent accepts %s: %s\nMend the route, or start the release with --route naming only the others.", r, standing.Waiting)
	}
	for _, problem := range standing.Faults {
		s.Warnf("%s had a fault before the release, which steps do not wait for: %s", r, problem)
	}
	return nil
}

// servedType returns a namespaced type of Gateway API at the newest version that the cluster serves, or nil.
func servedType(ctx context.Context, s router.Scope, resource string) (*kube.Type, error) {
	return s.View.Served(ctx, resource, gatewayv1.GroupName, "v1", "v1beta1", "v1alpha2")
}
