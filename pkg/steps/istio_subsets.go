package steps

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/route"
)

// subsetted is a Service whose pods are told apart by Istio subsets. Its DestinationRules take the place of the pin
// and of the canary Service.
type subsetted struct {
	route.Subsets
	// routes are all that name the Service, and rules its DestinationRules that still exist.
	routes, rules []liveRoute
}

func bySubset(r record.Route) bool { return r.Kind == route.VirtualService && r.Dialect.BySubset() }

// subsetRules returns the DestinationRules that the release has, or may have, changed, and that still exist.
func (w *world) subsetRules(ctx context.Context) (rules []liveRoute, err error) {
	if !w.release.Pinned {
		return nil, nil
	}
	for _, ref := range w.release.Network.Subsets {
		r, err := w.readRoute(ctx, ref)
		if err != nil && (!w.session.force || !apierrors.IsForbidden(err)) {
			return nil, err
		}
		if r.object != nil {
			rules = append(rules, r)
		}
	}
	return rules, nil
}

// subsetsOf returns nil for a Service that is pinned and copied.
func (w *world) subsetsOf(ctx context.Context, service string) (*subsetted, error) {
	network := w.release.Network
	first := slices.IndexFunc(network.Routes, bySubset)
	if first < 0 {
		return nil, nil
	}
	routes, err := w.routes(ctx)
	if err != nil {
		return nil, err
	}
	rules, err := w.subsetRules(ctx)
	if err != nil {
		return nil, err
	}
	s := &subsetted{Subsets: route.Subsets{Split: w.split(service), Dialect: network.Routes[first].Dialect, Label: w.RevisionLabel}}
	s.routes = slices.DeleteFunc(routes, func(r liveRoute) bool { return !w.serves(r, service) })
	routed := false
	for _, r := range s.routes {
		if bySubset(r.Route) {
			s.Used, routed = distinct(s.Used, route.UsedSubsets(r.object, s.Split, r.Dialect)), true
		}
	}
	s.rules = slices.DeleteFunc(rules, func(r liveRoute) bool { return !s.Governs(r.object, network.Services) })
	if !routed && len(s.rules) == 0 {
		return nil, nil
	}
	return s, nil
}

// subsetEdit is a pure edit of a DestinationRule.
type subsetEdit func(route.Subsets, *kube.Object) (*kube.Object, error)

func keepSubsets(_ route.Subsets, obj *kube.Object) (*kube.Object, error) { return obj, nil }

// editSubsets gathers the changes that each DestinationRule needs.
func (w *world) editSubsets(ctx context.Context, why string, edit subsetEdit, mark marking) (move kube.Move, err error) {
	rules, err := w.subsetRules(ctx)
	if err != nil || len(rules) == 0 {
		return kube.Move{}, err
	}
	services, err := w.services(ctx)
	if err != nil {
		return kube.Move{}, err
	}
	for _, r := range rules {
		edited := r.object
		for _, svc := range services {
			// The marker alone decides for a Service that the rule is not, or no longer, for.
			subsets := route.Subsets{Split: w.split(svc.name), Label: w.RevisionLabel}
			if svc.subsets != nil && slices.ContainsFunc(svc.subsets.rules, func(own liveRoute) bool { return own.Same(r.Route) }) {
				subsets = svc.subsets.Subsets
			}
			if edited, err = edit(subsets, edited); err != nil {
				return kube.Move{}, err
			}
		}
		move.Changes = append(move.Changes, r.become(edited, why, w.markerIn(r.Namespace), mark)...)
	}
	return move, nil
}

func pinSubsets(ctx context.Context, w *world) (kube.Move, error) {
	return w.editSubsets(ctx, "pin its subsets to the stable revision", func(s route.Subsets, obj *kube.Object) (*kube.Object, error) {
		return s.Pin(obj, w.StableRevision)
	}, record.Marker.Put)
}

func addCanarySubsets(ctx context.Context, w *world) (kube.Move, error) {
	labels := map[string]string{}
	maps.Copy(labels, w.release.Rollout.Labels)
	labels[w.RevisionLabel] = w.NewRevision
	return w.editSubsets(ctx, "add a subset for the new pods", func(s route.Subsets, obj *kube.Object) (*kube.Object, error) {
		return s.AddCanaries(obj, labels)
	}, record.Marker.Put)
}

// cleanSubsets leaves the DestinationRules as their owners want them.
func cleanSubsets(ctx context.Context, w *world) (kube.Move, error) {
	move, err := w.editSubsets(ctx, "take out the canary's subsets", func(s route.Subsets, obj *kube.Object) (*kube.Object, error) {
		obj, err := s.RemoveCanaries(obj)
		if err != nil {
			return nil, err
		}
		return s.Unpin(obj)
	}, record.Marker.Remove)
	if err != nil || !move.Done() {
		return move, err
	}
	rules, err := w.subsetRules(ctx)
	for _, r := range rules {
		move.Changes = append(move.Changes, disown(typeOf(r.kind), r.object)...)
	}
	return move, err
}
