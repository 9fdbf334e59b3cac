package deployment

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/pkg/workload/internal/core"
	"github.com/canary-step/canary-step/pkg/workload/internal/hold"
)

// partition is a Deployment in partition style: it is paused with no surge, and we add a ReplicaSet for the new pods.
// The stock controller keeps the two sizes summing to the replica count, and in proportion when that changes.
type partition struct {
	pausedDeployment
	stable, added *kube.Object // ReplicaSets; added is nil until we have made it
}

func observePartition(ctx context.Context, view *kube.View, ref kube.Ref, d pausedDeployment) (core.Workload, error) {
	p := &partition{pausedDeployment: d}
	if _, err := p.list(ctx, view, ref.Namespace); err != nil || p.main == nil {
		return p, err
	}
	s := &p.state
	for _, set := range p.main.sets {
		labels := set.GetLabels()
		if labels[hashLabel] == s.StableRevision {
			p.stable = set
		}
		if labels[templateLabel] != "" {
			s.Copies = append(s.Copies, set)
		}
		// In a rollback in batches, the new template is the stable one.
		if labels[templateLabel] == p.rollout.New.Digest() || p.rollout.Strays > 0 && labels[templateLabel] != "" && replicasOf(set) > 0 {
			p.added, s.NewRevision, s.Planned = set, labels[hashLabel], replicasOf(set)
		}
	}
	s.New, s.SparesOne = s.Own.NotOn(hashLabel, s.StableRevision), true
	p.noteOthers(s.StableRevision, s.NewRevision)
	if s.RevertsInBatches = p.stable != nil && p.added != nil; p.rollout.Strays > 0 {
		s.New, s.NewRevision, s.Planned = s.Stable, s.StableRevision, replicasOf(p.stable)
	}
	if s.Recreates {
		s.Obstacle = cmp.Or(s.Obstacle, "its strategy is Recreate, and partition style needs a rolling update\nUse RollingUpdate, or --style surge with --allow-overlap.")
	}
	if applied := (hold.Fields{maxSurge}).Applied(s.Object); applied != "" {
		s.Cautions = append(s.Cautions, fault.OneLine(applied+"\nOr do not apply it during the release: the surge could replace the stable pods."))
	}
	if p.allowsNoneUnavailable() {
		s.Cautions = append(s.Cautions, "partition style has no surge, so maxUnavailable is 1 during the release, not 0")
	}
	if s.Replicas < 2 {
		s.Obstacle = cmp.Or(s.Obstacle, "partition style needs at least 2 replicas, since a pod goes before its replacement is ready\nUse --style canary.")
	}
	return p, nil
}

func (p *partition) Owns(pod *core.Pod) bool { return p.main != nil && p.main.owns(pod) }

func (p *partition) Next(goal core.Goal) kube.Move {
	switch {
	case p.main == nil, goal.Aim == core.Protect:
		return kube.Move{}
	case goal.Aim == core.Hold:
		return p.edit(goal, "pause it, with the new template and no surge", p.rollout.New.Put, p.hold())
	case goal.Aim == core.Batch && p.rollout.Strays > 0:
		return p.batchBack(goal)
	case goal.Aim == core.Batch:
		return p.batch(goal)
	case goal.Aim == core.Revert && p.state.Held && p.added != nil && p.stable != nil:
		return p.revert(goal)
	case goal.Aim == core.Retire:
		return p.retire(goal)
	}
	return p.end(goal)
}

func (p *partition) hold() func(*kube.Object) {
	settings := []hold.Setting{paused.To(true), maxSurge.To(int64(0))}
	if p.allowsNoneUnavailable() {
		settings = append(settings, maxUnavailable.To(int64(1))) // The server refuses zero for both.
	}
	return hold.Take(settings...)
}

func (p *partition) allowsNoneUnavailable() bool {
	limit := maxUnavailable.Live(p.main.object)
	return limit == hold.Encode(0) || limit == hold.Encode("0%")
}

func (p *partition) batch(goal core.Goal) kube.Move {
	// With no revision history, the controller deletes the stable ReplicaSet once the last batch has emptied it.
	if p.stable == nil && (p.added == nil || goal.Count < p.state.Replicas || p.state.Planned != p.state.Replicas) {
		return kube.Move{Waiting: "the stable ReplicaSet is gone", Cause: "abort the release"}
	}
	if p.added == nil {
		return p.add(goal)
	}
	move := core.Edit(kube.ReplicaSets, p.added, goal, "") // Without our mark, a run that made it and then lost would take it back.
	switch extra := p.state.Planned - goal.Count; {
	case !move.Done():
	case extra < 0:
		move = p.move(p.stable, p.added, -extra, -extra)
	case extra > 0:
		move = p.move(p.added, p.stable, extra, extra)
	}
	return core.First(func() kube.Move { return move }, p.awaitSizes, func() kube.Move {
		return p.main.explain(core.AwaitReady(p.state.New, p.main.Spec.MinReadySeconds, goal, "new"), p.pods)
	})
}

// batchBack has at least goal.Count pods run the stable template. It may take one more, to get past a tie.
func (p *partition) batchBack(goal core.Goal) kube.Move {
	if p.stable == nil {
		return kube.Move{Waiting: "the stable ReplicaSet is gone", Cause: "abort the release"}
	}
	if missing := min(goal.Count-replicasOf(p.stable), replicasOf(p.added)); missing > 0 {
		return p.move(p.added, p.stable, missing, missing+1)
	}
	return core.First(p.awaitSizes, func() kube.Move {
		return p.main.explain(core.AwaitReady(p.state.Stable, p.main.Spec.MinReadySeconds, goal, "stable"), p.pods)
	})
}

// revert gives pods back to the stable ReplicaSet until goal.Count new ones are left. The last are the controller's to
// replace, unless it would stop them all first.
func (p *partition) revert(goal core.Goal) kube.Move {
	giveBack := p.shrinkFirst
	if p.main.recreates() {
		giveBack = p.growFirst
	}
	some := func() kube.Move {
		return core.First(func() kube.Move { return giveBack(goal) }, p.awaitSizes, func() kube.Move { return p.awaitStable(goal) })
	}
	switch {
	case goal.Count > 0:
		return some()
	case goal.Wait && p.main.recreates():
		return core.First(some, func() kube.Move { return p.end(goal) })
	}
	return p.end(goal)
}

func (p *partition) awaitStable(goal core.Goal) kube.Move {
	goal.Count = replicasOf(p.stable)
	return core.AwaitReady(p.state.Stable, p.main.Spec.MinReadySeconds, goal, "stable")
}

func (p *partition) shrinkFirst(goal core.Goal) kube.Move {
	extra := replicasOf(p.added) - goal.Count
	if move := p.edit(goal, "take away its surge again", p.hold()); !move.Done() || extra <= 0 {
		return move
	}
	return p.move(p.added, p.stable, extra, extra)
}

// growFirst is for an owner who has switched to Recreate, under which the controller leaves both sizes to us.
func (p *partition) growFirst(goal core.Goal) kube.Move {
	left := min(replicasOf(p.added), goal.Count)
	return core.First(
		func() kube.Move { return kube.Move{Changes: p.scale(p.stable, p.state.Replicas-left)} },
		func() kube.Move { return p.awaitStable(goal) },
		func() kube.Move { return kube.Move{Changes: p.scale(p.added, left)} })
}

// add makes the ReplicaSet, with no pods. It is always a new one, also where the history has the same template,
// because the controller breaks ties by age and move relies on that.
func (p *partition) add(goal core.Goal) kube.Move {
	if older := p.stable.GetCreationTimestamp().Add(time.Second); time.Until(older) > 0 && time.Until(older) <= time.Second {
		return kube.Move{Waiting: "the stable ReplicaSet is less than a second old", Until: older}
	}
	seed := []any{p.rollout.New}
	for _, set := range p.main.sets {
		seed = append(seed, set.GetName())
	}
	set := p.main.newSet(p.rollout.New, names.Digest(seed)[:10])
	set.SetOwnerReferences(p.main.ownersOf(set, true))
	kube.SetLabel(set, templateLabel, p.rollout.New.Digest())
	p.resize(0)(set)
	goal.Mark(set)
	return kube.Move{Changes: kube.Create(kube.ReplicaSets, set, "create it, for the new pods")}
}

func (p *partition) resize(size int) func(*kube.Object) {
	return func(set *kube.Object) {
		kube.Set(set, int64(size), "spec", "replicas")
		noteTotal(set, p.state.Replicas, 0)
	}
}

// awaitSizes waits until the controllers have acted on the last move.
func (p *partition) awaitSizes() kube.Move {
	s, stable, added := &p.state, replicasOf(p.stable), replicasOf(p.added)
	if !s.Observed || stable+added != s.Replicas || len(s.Stable) > stable || len(s.Own)-len(s.Stable) > added {
		return kube.Move{Waiting: "the controller is resizing the ReplicaSets"}
	}
	return kube.Move{}
}

// move takes up to count pods from one ReplicaSet to the other, within maxUnavailable, and never more than most. It does
// nothing where no single write can.
func (p *partition) move(from, to *kube.Object, count, most int) kube.Move {
	if move := p.awaitSizes(); !move.Done() {
		return move
	}
	// The server has checked it, and there is none if the owner has switched to Recreate.
	limit, _ := intstr.GetScaledValueFromIntOrPercent(core.OrZero(p.main.Spec.Strategy.RollingUpdate).MaxUnavailable, p.state.Replicas, false)
	available, _, _ := unstructured.NestedInt64(to.Object, "status", "availableReplicas")
	source, target := replicasOf(from), replicasOf(to)
	budget := max(limit, 1) - (target - int(available))
	if budget <= 0 {
		pods := p.state.Own.On(hashLabel, hashOf(to))
		return p.main.explain(pods.Await(0, "%d of %d pods of ReplicaSet/%s are available", available, target, to.GetName()), p.pods)
	}
	set, size := to, 0
	grow, shrink := nextSizes(source, target, min(count, budget), most, to == p.added)
	switch {
	case grow > 0:
		size = target + grow
	case shrink > 0:
		set, size = from, source-shrink
	default:
		return kube.Move{}
	}
	return kube.Move{Changes: p.scale(set, size)}
}

func (p *partition) scale(set *kube.Object, size int) []kube.Change {
	return kube.Edit(kube.ReplicaSets, set, fmt.Sprintf("scale it to %d", size), p.resize(size))
}

// nextSizes picks one write that moves about step pods, and never more than most. The controller evens the total out
// on the larger ReplicaSet, so the one that we resize must end up the smaller. In a tie it favours the newer one.
func nextSizes(source, target, step, most int, targetIsNewer bool) (grow, shrink int) {
	lead := source - target
	switch {
	case lead > 1:
		return min(step, lead-1), 0
	case lead < step || lead == 1 && targetIsNewer:
		return 0, step
	case most >= 2:
		return 0, 2 // One more than maxUnavailable, of pods that are being rolled back, to get past the tie.
	}
	return 0, 0
}

// retire deletes a ReplicaSet of ours that has no use, and leaves one that has to the Deployment.
func (p *partition) retire(goal core.Goal) kube.Move {
	var move kube.Move
	current := p.main.revisionOf(p.state.Template)
	for _, set := range p.main.sets {
		switch labels := set.GetLabels(); {
		case labels[templateLabel] == "":
			move.Changes = append(move.Changes, kube.Disown(kube.ReplicaSets, set)...)
		case replicasOf(set) == 0 && labels[hashLabel] != current:
			move.Changes = append(move.Changes, kube.Delete(kube.ReplicaSets, set, "delete it")...)
		default:
			move.Changes = append(move.Changes, core.Edit(kube.ReplicaSets, set, goal, "", func(set *kube.Object) { kube.SetLabel(set, templateLabel, "") }).Changes...)
		}
	}
	return move
}
