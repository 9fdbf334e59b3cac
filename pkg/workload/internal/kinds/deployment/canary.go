package deployment

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/pkg/workload/internal/core"
	"github.com/canary-step/canary-step/pkg/workload/internal/hold"
)

// templateLabel holds a digest of the template that a canary Deployment, or a ReplicaSet of ours, was made for.
const templateLabel = names.Prefix + "template"

// canary is a Deployment in canary style: it is paused, and a second Deployment adds the new pods.
type canary struct {
	pausedDeployment
	name    string      // of the copy
	copy    *deployment // nil if there is none of ours
	foreign bool        // someone else's Deployment has the copy's name
}

func observeCanary(ctx context.Context, view *kube.View, ref kube.Ref, d pausedDeployment) (core.Workload, error) {
	c := &canary{pausedDeployment: d, name: names.Canary(ref.Name)}
	s := &c.state
	var err error
	if c.copy, err = getDeployment(ctx, view, kube.Deployments.Ref(ref.Namespace, c.name)); err != nil {
		return nil, err
	}
	if c.copy != nil && c.copy.Labels[core.CopyLabel] != names.Label(ref.Name) {
		c.copy, c.foreign = nil, true
	}
	if c.main == nil && c.copy != nil {
		s.Selector = metav1.FormatLabelSelector(c.copy.Spec.Selector)
	}
	sets, err := c.list(ctx, view, ref.Namespace)
	if err != nil {
		return nil, err
	}
	added := c.pods
	if len(c.rollout.Relabel) > 0 {
		if sets, added, err = listSelected(ctx, view, ref.Namespace, metav1.FormatLabelSelector(c.copySelector())); err != nil {
			return nil, err
		}
	}
	s.New = added.Where(func(p *core.Pod) bool { return p.Live() && c.added(p) })
	if c.main != nil && c.rollout.ByOwner {
		c.describeUnwritten()
	} else if c.main != nil {
		c.describeAside(sets)
	}
	if c.foreign && c.rollout.Style == core.CanaryStyle {
		s.Obstacle = fmt.Sprintf("Deployment/%s has the name that the canary needs, and is not ours\nRename or delete it.", c.name)
		s.Drift = cmp.Or(s.Drift, fmt.Sprintf("Deployment/%s is no longer ours", c.name))
	}
	if c.copy == nil {
		return c, nil
	}
	c.copy.claim(sets)
	if s.Copies = []*kube.Object{c.copy.object}; !c.outdated() {
		if s.Planned = replicasOf(c.copy.object); c.copySet() != nil {
			s.NewRevision = hashOf(c.copySet())
		}
		if len(c.copy.sets) > 1 {
			s.Drift = cmp.Or(s.Drift, fmt.Sprintf("the pod template of Deployment/%s was changed", c.name))
		}
	}
	return c, nil
}

// copySet returns the oldest ReplicaSet that the copy made, or nil. A later one has someone else's edit.
func (c *canary) copySet() (oldest *kube.Object) {
	for _, set := range c.copy.sets {
		if set.GetName() == c.name+"-"+hashOf(set) && (oldest == nil || newer(oldest, set)) {
			oldest = set
		}
	}
	return oldest
}

// added reports whether a pod is the copy's. It goes by name, because the pods outlive the copy for a moment.
func (c *canary) added(pod *core.Pod) bool {
	return !c.foreign && pod.Controller().Name == c.name+"-"+pod.Labels[hashLabel]
}

// outdated reports whether the copy was left by a release of another template.
func (c *canary) outdated() bool {
	return c.rollout.New != nil && c.copy.Labels[templateLabel] != c.rollout.Canary().Digest()
}

// copySelector is the Deployment's own, unless the canary's pods may not have the labels for that.
func (c *canary) copySelector() *metav1.LabelSelector {
	if len(c.rollout.Relabel) > 0 {
		return &metav1.LabelSelector{MatchLabels: c.rollout.Canary().Labels()}
	}
	return c.main.Spec.Selector
}

func (c *canary) Owns(pod *core.Pod) bool { return c.added(pod) || c.main != nil && c.main.owns(pod) }

func (c *canary) Next(goal core.Goal) kube.Move {
	if goal.Aim != core.Hold && goal.Aim != core.Batch && goal.Aim != core.Protect {
		if move := c.giveBack(); !move.Done() {
			return move
		}
	}
	switch {
	case goal.Aim == core.Retire:
		return c.retire()
	case c.main == nil:
		return kube.Move{}
	case goal.Aim == core.Batch:
		return c.batch(goal)
	case goal.Aim == core.Protect:
		return c.protect()
	case c.rollout.ByOwner:
		return c.followOwner(goal)
	case goal.Aim == core.Hold:
		return c.edit(goal, "pause it, with the new template", c.rollout.New.Put, hold.Take(paused.To(true)))
	}
	return c.end(goal)
}

func (c *canary) batch(goal core.Goal) kube.Move {
	size := max(goal.Count, cmp.Or(goal.Size, c.state.Planned))
	switch {
	case c.copy != nil && c.outdated(), c.copy == nil && len(c.state.New) > 0:
		return c.retire()
	case c.copy != nil && c.copy.Spec.Paused && c.copySet() == nil: // It would never make that ReplicaSet again.
		return c.retire()
	case c.copy == nil:
		return kube.Move{Changes: kube.Create(kube.Deployments, c.newCopy(goal), fmt.Sprintf("create it, to run %d of the new pods", goal.Count))}
	}
	changes := kube.Edit(kube.Deployments, c.copy.object, fmt.Sprintf("scale it to %d", size), func(obj *kube.Object) {
		kube.Set(obj, int64(size), "spec", "replicas")
		goal.Mark(obj)
	})
	if len(changes) > 0 {
		return kube.Move{Changes: changes}
	}
	move := core.AwaitReady(c.state.New, c.copy.Spec.MinReadySeconds, goal, "new")
	if move.Done() && c.state.NewRevision == "" {
		move.Waiting = "the canary has no ReplicaSet yet"
	}
	return c.copy.explain(move, c.pods)
}

func (c *canary) newCopy(goal core.Goal) *kube.Object {
	obj := kube.Deployments.New(c.main.Namespace, c.name)
	kube.CopyMetadata(obj, c.main.object)
	kube.SetLabel(obj, core.CopyLabel, names.Label(c.main.Name))
	kube.SetLabel(obj, templateLabel, c.rollout.Canary().Digest())
	kube.Set(obj, kube.Fields(c.copySelector()), "spec", "selector")
	kube.Set(obj, int64(goal.Count), "spec", "replicas")
	kube.Set(obj, int64(c.main.Spec.MinReadySeconds), "spec", "minReadySeconds")
	for _, f := range []hold.Field{"progressDeadlineSeconds", "revisionHistoryLimit"} {
		f.Put(obj, hold.Decode(f.Live(c.main.object)))
	}
	c.rollout.Canary().Put(obj)
	goal.Mark(obj)
	return obj
}

func (c *canary) retire() kube.Move {
	switch {
	case c.copy != nil:
		return kube.Move{Changes: kube.Delete(kube.Deployments, c.copy.object, "delete it, with its pods")}
	case len(c.state.New) > 0:
		return kube.Move{Waiting: fmt.Sprintf("%d canary pods have yet to be deleted", len(c.state.New))}
	}
	return kube.Move{}
}
