package deployment

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/pkg/workload/internal/core"
	"github.com/canary-step/canary-step/pkg/workload/internal/hold"
)

// surgeLabel marks a ReplicaSet that its Deployment is yet to adopt, and names that Deployment.
const surgeLabel = names.Prefix + "surge"

// surge is a Deployment in surge style: it is paused, and the new pods belong to a ReplicaSet whose own labels are outside
// its selector. The promotion gives that ReplicaSet the labels, and the Deployment adopts it with its pods.
type surge struct {
	pausedDeployment
	name string
	// added is the release's ReplicaSet while it is outside the selector. leftover are those of other templates.
	added    *kube.Object
	leftover []*kube.Object
	// revision is the Deployment's own ReplicaSet of the new template: one in its history, or added after the adoption.
	revision *kube.Object
	// offered is added from our write until the controller has adopted it.
	offered *kube.Object
	// selected are all the ReplicaSets that the selector picks.
	selected []*kube.Object
}

func listSurges(ctx context.Context, view *kube.View, ref kube.Ref) ([]*kube.Object, error) {
	return kube.List[kube.Object](ctx, view, kube.Query{Type: kube.ReplicaSets, Namespace: ref.Namespace, Selector: surgeLabel + "=" + names.Label(ref.Name)})
}

func observeSurge(ctx context.Context, view *kube.View, ref kube.Ref, d pausedDeployment) (core.Workload, error) {
	g := &surge{pausedDeployment: d, name: ref.Name}
	s := &g.state
	var err error
	// In this order, a ReplicaSet that is adopted meanwhile is in both lists rather than in neither.
	if s.Copies, err = listSurges(ctx, view, ref); err != nil {
		return nil, err
	}
	if g.selected, err = g.list(ctx, view, ref.Namespace); err != nil {
		return nil, err
	}
	for _, set := range s.Copies {
		if g.main != nil && g.rollout.New != nil && g.added == nil && set.GetLabels()[templateLabel] == g.rollout.New.Digest() {
			g.added = set
		} else {
			g.leftover = append(g.leftover, set)
		}
	}
	if g.main != nil {
		g.describeSurge()
	}
	s.New = g.pods.Where(func(p *core.Pod) bool { return p.Live() && g.isNew(p) })
	return g, nil
}

func (g *surge) describeSurge() {
	s := &g.state
	for _, set := range g.selected {
		switch {
		case hashOf(set) == s.StableRevision || !g.hasNewTemplate(set):
		case metav1.IsControlledBy(set, g.main) && (g.revision == nil || newer(g.revision, set)): // The controller takes the oldest too.
			g.revision = set
		case metav1.GetControllerOfNoCopy(set) == nil && replicasOf(set) > 0:
			g.offered = set
		}
	}
	g.describeAside(slices.DeleteFunc(slices.Clone(g.selected), func(set *kube.Object) bool { return set == g.offered }))
	if set := cmp.Or(g.added, g.offered, g.revision); replicasOf(set) > 0 || g.added != nil {
		s.NewRevision, s.Planned = hashOf(set), replicasOf(set)
	}
	s.Adoptable = g.added != nil && g.hasNewTemplate(g.added) && g.revision == nil && g.main.Spec.Paused && s.Template.Equal(g.rollout.New)
	if g.added != nil && !g.hasNewTemplate(g.added) {
		s.Drift = cmp.Or(s.Drift, fmt.Sprintf("the pod template of ReplicaSet/%s was changed", g.added.GetName()))
	}
	selector, err := metav1.LabelSelectorAsSelector(g.main.Spec.Selector)
	if err == nil && g.rollout.New != nil && selector.Matches(labels.Set(g.labelsOutside("new"))) {
		s.Obstacle = cmp.Or(s.Obstacle, "its selector picks objects that have none of its labels, so it would adopt the new pods at once\nUse --style canary.")
	}
}

func (g *surge) hasNewTemplate(set *kube.Object) bool {
	return g.rollout.New != nil && core.TemplateOf(set).WithoutLabel(hashLabel).Equal(g.rollout.New)
}

// isNew reports whether a pod is of a ReplicaSet that we added or took from the history. It goes by name, because the pods
// outlive the ReplicaSet for a moment.
func (g *surge) isNew(pod *core.Pod) bool {
	hash, owner := pod.Labels[hashLabel], pod.Controller().Name
	if hash == g.state.StableRevision || owner != setName(g.name, hash) {
		return false
	}
	return !slices.ContainsFunc(g.selected, func(set *kube.Object) bool {
		return set.GetName() == owner && set != g.offered && (set != g.revision || g.added != nil)
	})
}

func (g *surge) Owns(pod *core.Pod) bool { return g.isNew(pod) || g.main != nil && g.main.owns(pod) }

func (g *surge) Next(goal core.Goal) kube.Move {
	if !slices.Contains([]core.Aim{core.Hold, core.Batch, core.Protect, core.Fill}, goal.Aim) {
		if move := g.giveBack(); !move.Done() {
			return move
		}
	}
	switch {
	case goal.Aim == core.Retire:
		return g.retire(g.state.Copies)
	case g.main == nil:
		return kube.Move{}
	case goal.Aim == core.Hold:
		return g.edit(goal, "pause it, with the new template", g.rollout.New.Put, hold.Take(paused.To(true)))
	case goal.Aim == core.Batch:
		return g.batch(goal)
	case goal.Aim == core.Protect && g.added == nil:
		return kube.Move{}
	case goal.Aim == core.Protect:
		return g.setAside(g.added)
	case goal.Aim == core.Fill:
		return g.fill(goal)
	case goal.Aim == core.Adopt:
		return g.adopt(goal)
	}
	return g.end(goal)
}

// batch gives the ReplicaSet exactly the goal's size, so that it follows the replica count down as well as up.
func (g *surge) batch(goal core.Goal) kube.Move {
	size := max(goal.Count, goal.Size)
	switch {
	case len(g.leftover) > 0, g.added == nil && g.state.Planned == 0 && len(g.state.New) > 0:
		return g.retire(g.leftover)
	case g.added == nil && g.state.Planned > 0:
		return kube.Move{Waiting: "the Deployment runs the new template by itself", Cause: "abort the release"}
	case g.added == nil:
		return g.add(goal, size)
	}
	if move := g.scale(goal, size); !move.Done() {
		return move
	}
	return g.awaitReady(goal)
}

func (g *surge) scale(goal core.Goal, size int) kube.Move {
	return core.Edit(kube.ReplicaSets, g.added, goal, fmt.Sprintf("scale it to %d", size), func(set *kube.Object) { kube.Set(set, int64(size), "spec", "replicas") })
}

func (g *surge) awaitReady(goal core.Goal) kube.Move {
	alone := deployment{Deployment: g.main.Deployment, sets: []*kube.Object{g.added}}
	return alone.explain(core.AwaitReady(g.state.New, g.main.Spec.MinReadySeconds, goal, "new"), g.pods)
}

// add makes the ReplicaSet. If the Deployment's history has one of the template, the controller would prefer that one
// after the promotion, so it is taken out of the history instead.
func (g *surge) add(goal core.Goal, size int) kube.Move {
	outside := func(set *kube.Object) {
		set.SetLabels(g.labelsOutside(hashOf(set)))
		kube.Set(set, int64(size), "spec", "replicas")
		kube.Set(set, int64(g.main.Spec.MinReadySeconds), "spec", "minReadySeconds")
		set.SetOwnerReferences(g.main.ownersOf(set, false))
		goal.Mark(set)
	}
	if g.revision != nil {
		return kube.Move{Changes: kube.Edit(kube.ReplicaSets, g.revision, fmt.Sprintf("take it from the history, to run %d of the new pods", size), outside)}
	}
	set := g.main.newSet(g.rollout.New, freeHash(g.rollout.New, core.OrZero(g.main.Status.CollisionCount), g.selected))
	outside(set)
	return kube.Move{Changes: kube.Create(kube.ReplicaSets, set, fmt.Sprintf("create it, to run %d of the new pods", size))}
}

// labelsOutside are the ReplicaSet's own labels until the promotion. With any of its pods' other labels, a Deployment that
// selects by those could adopt it.
func (g *surge) labelsOutside(hash string) map[string]string {
	return map[string]string{hashLabel: hash, surgeLabel: names.Label(g.name), templateLabel: g.rollout.New.Digest()}
}

// putInside gives a ReplicaSet the labels that the controller would, and so none of ours.
func putInside(set *kube.Object) { set.SetLabels(core.TemplateOf(set).Labels()) }

// retire deletes ReplicaSets that the Deployment has not adopted. One that came from its history goes back there.
func (g *surge) retire(sets []*kube.Object) (move kube.Move) {
	for _, set := range sets {
		if g.main == nil || set.GetAnnotations()[revisionAnnotation] == "" {
			move.Changes = append(move.Changes, kube.Delete(kube.ReplicaSets, set, "delete it, with its pods")...)
			continue
		}
		move.Changes = append(move.Changes, kube.Edit(kube.ReplicaSets, set, "scale it to 0, and put it back in the history", func(set *kube.Object) {
			putInside(set)
			kube.Set(set, int64(0), "spec", "replicas")
			set.SetOwnerReferences(g.main.ownersOf(set, true))
		})...)
	}
	if move.Done() && g.state.Planned == 0 && len(g.state.New) > 0 {
		move.Waiting = fmt.Sprintf("%d canary pods have yet to be deleted", len(g.state.New))
	}
	return move
}
