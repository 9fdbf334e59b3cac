package traefik

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/router"
)

type traefikRouter struct{ router.InPlace }

var _ router.Pacer = traefikRouter{}

func (traefikRouter) Pace(k router.Kind, obj *kube.Object) router.Pace {
	return router.Pace{Settle: k.Settle, Lingers: obj != nil && hasAffinity(obj)}
}

// Validate checks the traffic against the other IngressRoutes, since Traefik makes one configuration of them all.
func (traefikRouter) Validate(ctx context.Context, s router.Scope, r router.Route, t router.Traffic) error {
	served := s.Served(r)
	if len(served) == 0 {
		return nil
	}
	s.Warn(r.Kind.Caveats(r.Object, t)...)
	others, everywhere, err := router.Neighbours(ctx, s, r)
	if err != nil {
		return err
	} else if !everywhere && len(t.Matches) > 0 {
		s.Warnf("IngressRoutes outside %s may not be listed; if one has a host of %s and a priority higher by 1, the match can take its requests", r.Namespace, r)
	}
	for _, service := range served {
		split := s.Split(service)
		sharing := references(split, r.Object, false)
		if slices.ContainsFunc(sharing, func(ref object) bool { return ref["nodePortLB"] == true }) {
			return fault.Invalid.Errorf("%s reaches Service %s by nodePortLB, and the canary's has no node port\nUse --traffic share.", r, service)
		}
		for _, other := range others {
			sharing = append(sharing, references(split, other.Object, !slices.ContainsFunc(s.Recorded(), other.Same))...)
			if len(t.Matches) > 0 {
				err = cmp.Or(err, checkTies(split, r.Object, other.Object))
			}
		}
		if t.Weight > 0 {
			err = cmp.Or(err, checkSettings(r, split, sharing))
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
