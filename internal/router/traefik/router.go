package traefik

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/router"
)

type traefikRouter struct{ router.InPlace }

// Admit leaves out an IngressRoute that was found, and that the release may not edit.
func (t traefikRouter) Admit(ctx context.Context, s router.Scope, r router.Route) (router.Admission, error) {
	admission, err := t.InPlace.Admit(ctx, s, r)
	if admission.BuiltIn = r.Dialect == ""; err != nil || s.Named {
		return admission, err
	}
	missing, err := s.View.Missing(ctx, r.Namespace, []kube.Need{r.Kind.Need()})
	if len(missing) > 0 {
		admission.WhyNot = fmt.Sprintf("missing permission: %s\nApply the current deploy/role.yaml.", strings.Join(missing, ", "))
	}
	return admission, err
}

// Validate checks a match against the other IngressRoutes, since Traefik ranks the rules of all in one list.
func (traefikRouter) Validate(ctx context.Context, s router.Scope, r router.Route, t router.Traffic) error {
	served := s.Served(r)
	if len(served) == 0 || r.Dialect == router.Script {
		return nil
	}
	if s.Warn(r.Kind.Caveats(r.Object, t)...); len(t.Matches) == 0 {
		return nil
	}
	others, allowed, err := router.ListEverywhere(ctx, s, r.Kind)
	if err == nil && !allowed {
		s.Warnf("IngressRoutes outside %s may not be listed; if one has a host of %s and a priority higher by 1, the match can take its requests", r.Namespace, r)
		others, err = router.List(ctx, s.View, r.Kind, r.Namespace, "")
	}
	for _, other := range slices.DeleteFunc(others, r.Same) {
		for _, service := range served {
			if err := checkTies(s.Split(service), r.Object, other.Object); err != nil {
				return err
			}
		}
	}
	return err
}

// checkTies refuses a copy that would rank with a rule of another IngressRoute, which today outranks its original.
func checkTies(s router.Split, obj, other *kube.Object) error {
	p, their := pair{s, obj.GetNamespace()}, pair{s, other.GetNamespace()}
	for _, rule := range rulesOf(obj) {
		for _, theirs := range rulesOf(other) {
			if p.names(rule, s.Stable) && priorityOf(theirs) == priorityOf(rule)+1 && mayShareHost(rule, theirs) && !isCopy(their, theirs, rulesOf(other), nil) {
				return fault.Invalid.Errorf("the match could take requests from IngressRoute %s/%s: its route %s has priority %d, as the copy of %s would\n"+
					"Set the two priorities further apart, or use a weight.", other.GetNamespace(), other.GetName(), matchOf(theirs), priorityOf(theirs), matchOf(rule))
			}
		}
	}
	return nil
}

// oneHost finds the host of a match that begins with one, and has no alternative.
var oneHost = regexp.MustCompile("^Host\\(`([^`*]+)`\\)[^|]*$")

// mayShareHost says yes in doubt.
func mayShareHost(a, b object) bool {
	ours, theirs := oneHost.FindStringSubmatch(matchOf(a)), oneHost.FindStringSubmatch(matchOf(b))
	return ours == nil || theirs == nil || strings.EqualFold(ours[1], theirs[1])
}
