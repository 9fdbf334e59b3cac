package network

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/providers"
)

// subsetted is a Service whose pods an Isolator tells apart. Its rules take the place of the pin and of the canary Service.
type subsetted struct {
	*router.Subsets
	isolator router.Isolator
}

// subsetRules returns the rules that the release has, or may have, changed, and that still exist.
func subsetRules(ctx context.Context, snap *reconcile.Snapshot) (rules []Route, err error) {
	if !snap.Release.Pinned {
		return nil, nil
	}
	for _, ref := range snap.Release.Network.Subsets {
		r, err := readRoute(ctx, snap, ref)
		if err != nil && (!snap.Force || !apierrors.IsForbidden(err)) {
			return nil, err
		}
		if r.Object != nil {
			rules = append(rules, r)
		}
	}
	return rules, nil
}

// subsetsOf returns nil for a Service that is pinned and copied.
func subsetsOf(ctx context.Context, snap *reconcile.Snapshot, service string) (*subsetted, error) {
	for _, isolator := range providers.With[router.Isolator]() {
		if subsets, err := isolator.Subsets(ctx, scopeOf(snap), service); err != nil {
			return nil, err
		} else if subsets != nil {
			return &subsetted{subsets, isolator}, nil
		}
	}
	return nil, nil
}

func (s *subsetted) validate(snap *reconcile.Snapshot) error {
	stored, rollout := snap.Stored, snap.Release.Rollout
	return s.isolator.ValidateSubsets(scopeOf(snap), s.Subsets, router.Pods{
		Stable: rollout.Stable.Labels(), New: rollout.New.Labels(),
		Isolated: stored != nil && stored.ID == snap.Release.ID && stored.Isolated,
	})
}

// editSubsets gathers the changes that each rule needs.
func editSubsets(ctx context.Context, snap *reconcile.Snapshot, why string, edit router.SubsetEdit, mark marking) (move kube.Move, err error) {
	rules, err := subsetRules(ctx, snap)
	if err != nil || len(rules) == 0 {
		return kube.Move{}, err
	}
	services, err := Services(ctx, snap)
	if err != nil {
		return kube.Move{}, err
	}
	for _, r := range rules {
		isolator, ok := r.Kind.Router.(router.Isolator)
		if !ok {
			return kube.Move{}, fault.Invalid.Errorf("the record has subsets in %s, and this canary-step knows of none in that kind\nUse the newer canary-step that wrote it.", r)
		}
		edited := r.Object
		for _, svc := range services {
			// The marker alone decides for a Service that the rule is not, or no longer, for.
			subsets := &router.Subsets{Split: SplitOf(snap, svc.Name)}
			if svc.subsets != nil && slices.ContainsFunc(svc.subsets.Rules, r.Same) {
				subsets = svc.subsets.Subsets
			}
			if edited, err = isolator.EditSubsets(scopeOf(snap), edited, subsets, edit); err != nil {
				return kube.Move{}, err
			}
		}
		move.Changes = append(move.Changes, r.Become(edited, why, mark.with(markerIn(snap, r.Namespace)))...)
	}
	return move, nil
}

func addCanarySubsets(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	labels := map[string]string{}
	maps.Copy(labels, snap.Release.Rollout.Labels)
	labels[snap.RevisionLabel] = snap.NewRevision
	return editSubsets(ctx, snap, "add a subset for the new pods", router.SubsetEdit{Action: router.AddCanarySubsets, Labels: labels}, record.Marker.Put)
}

// cleanSubsets leaves the rules of subsets as their owners want them.
func cleanSubsets(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	move, err := editSubsets(ctx, snap, "take out the canary's subsets", router.SubsetEdit{Action: router.RestoreSubsets}, record.Marker.Remove)
	if err != nil || !move.Done() {
		return move, err
	}
	rules, err := subsetRules(ctx, snap)
	for _, r := range rules {
		move.Changes = append(move.Changes, reconcile.Disown(r.Kind.Type(), r.Object)...)
	}
	return move, err
}
