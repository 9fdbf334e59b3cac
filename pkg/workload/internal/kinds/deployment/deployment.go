// Package deployment releases a Deployment, in canary, surge or partition style.
package deployment

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/pkg/workload/internal/core"
	"github.com/canary-step/canary-step/pkg/workload/internal/hold"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// Kind describes it for the list of kinds.
func Kind() *core.Kind {
	return &core.Kind{
		Name: "deployment", Aliases: []string{"deploy"}, Type: kube.Deployments, Styles: []core.Style{core.CanaryStyle, core.SurgeStyle, core.PartitionStyle},
		Needs: func(style core.Style) []kube.Need {
			if style == core.PartitionStyle || style == core.SurgeStyle {
				return []kube.Need{kube.Read(kube.Deployments, "patch"), kube.Read(kube.ReplicaSets, "create", "patch", "delete")}
			}
			return []kube.Need{kube.Read(kube.Deployments, "create", "patch", "delete"), kube.Read(kube.ReplicaSets)}
		},
		Observe: observeDeployment,
	}
}

// pausedDeployment is what the styles of Deployment share: the hold, and the way to an end.
type pausedDeployment struct {
	state   core.State
	rollout core.Rollout
	main    *deployment // nil if deleted
	pods    core.Pods
	// aside are the Deployment's ReplicaSets that setAside has set aside.
	aside []*kube.Object
}

func observeDeployment(ctx context.Context, view *kube.View, ref kube.Ref, rollout core.Rollout) (core.Workload, error) {
	main, err := getDeployment(ctx, view, ref)
	if err != nil {
		return nil, err
	}
	d := pausedDeployment{rollout: rollout, main: main}
	d.state = core.State{Style: rollout.Style, RevisionLabel: hashLabel, StableRevision: rollout.StableRevision, Selector: rollout.Selector}
	if main != nil {
		d.state.Selector, d.state.Style = metav1.FormatLabelSelector(main.Spec.Selector), cmp.Or(d.state.Style, main.heldStyle())
	}
	if d.state.Style == "" {
		if sets, err := listSurges(ctx, view, ref); err != nil {
			return nil, err
		} else if len(sets) > 0 {
			d.state.Style = core.SurgeStyle
		}
	}
	if d.state.Style == core.PartitionStyle {
		return observePartition(ctx, view, ref, d)
	}
	if d.state.Style == core.SurgeStyle {
		return observeSurge(ctx, view, ref, d)
	}
	d.state.Style = core.CanaryStyle
	return observeCanary(ctx, view, ref, d)
}

// list reads the pods, and returns the ReplicaSets that the selector picks.
func (d *pausedDeployment) list(ctx context.Context, view *kube.View, namespace string) (sets []*kube.Object, err error) {
	if d.state.Selector == "" {
		return nil, nil
	}
	if sets, d.pods, err = listSelected(ctx, view, namespace, d.state.Selector); err == nil && d.main != nil {
		d.main.claim(sets)
		d.describe()
	}
	return sets, err
}

func listSelected(ctx context.Context, view *kube.View, namespace, selector string) ([]*kube.Object, core.Pods, error) {
	sets, err := kube.List[kube.Object](ctx, view, kube.Query{Type: kube.ReplicaSets, Namespace: namespace, Selector: selector})
	if err != nil {
		return nil, nil, err
	}
	pods, err := core.ListPods(ctx, view, namespace, selector)
	return sets, pods, err
}

func (d *pausedDeployment) describe() {
	s, main := &d.state, d.main
	s.Object, s.Replicas, s.Template, s.Observed = main.object, replicasOf(main.object), core.TemplateOf(main.object), main.observed()
	strategy, _, _ := strategyType.Values(main.object)
	s.Recreates, s.OwnSurge = strategy == recreate, main.ownersSurge()
	taken, lifted := hold.Fields{paused}.State(main.object)
	s.Held = taken && lifted == ""
	current := main.revisionOf(s.Template)
	if s.StableRevision == "" && s.Held {
		s.StableRevision = cmp.Or(main.activeRevision(), main.revisionOf(d.rollout.Stable))
	}
	s.StableRevision = cmp.Or(s.StableRevision, current)
	s.Running = d.rollout.Running(main.templateOf(s.StableRevision))
	s.Own = d.pods.Where(func(p *core.Pod) bool { return p.Live() && main.owns(p) })
	s.Stable = s.Own.On(hashLabel, s.StableRevision)
	s.Spreading = !main.Spec.Paused && !s.Template.Equal(s.Running)

	starting := d.rollout.StableRevision == ""
	switch s.Obstacle = (hold.Fields{paused}).Applied(main.object); {
	case main.Labels[core.CopyLabel] != "":
		s.Obstacle = fmt.Sprintf("it is the canary of deployment/%s\nName that one instead.", main.Labels[core.CopyLabel])
	case starting && main.Spec.Paused && !s.Held:
		s.Obstacle = "someone else has paused it\nResume it with kubectl rollout resume."
	case starting && (s.StableRevision == "" || main.runsOther(s.StableRevision)):
		s.Obstacle = core.MidRollout
	}
	switch {
	case !s.Template.Equal(d.rollout.New):
		s.Drift = "its pod template was changed"
	case !main.Spec.Paused:
		s.Drift = "it was resumed"
	case s.Recreates && !d.rollout.Overlap:
		s.Drift = "its strategy is now Recreate, so a promotion would stop every stable pod at once"
	}
}

// noteOthers takes it as drift if the Deployment is meant to have pods of any revision but these.
func (d *pausedDeployment) noteOthers(revisions ...string) {
	if d.main.runsOther(revisions...) {
		d.state.Spreading, d.state.Drift = true, cmp.Or(d.state.Drift, "it runs pods of another revision")
	}
}

func (d *pausedDeployment) State() *core.State { return &d.state }

func (d *pausedDeployment) edit(goal core.Goal, why string, edits ...func(*kube.Object)) kube.Move {
	return core.Edit(kube.Deployments, d.main.object, goal, why, edits...)
}

// end serves the aims in which the styles do not differ.
func (d *pausedDeployment) end(goal core.Goal) kube.Move {
	resume := func(obj *kube.Object) {
		if paused.Put(obj, nil); d.rollout.Overlap {
			rollInstead(obj)
		}
		if limit := d.state.Surging(goal.MaxSurge); goal.Aim == core.Promote && limit < d.state.Replicas && strategyType.Live(obj) != recreate {
			hold.Take(maxSurge.To(int64(limit)))(obj)
		}
	}
	rollOut := func(why string, template core.Template) kube.Move {
		if move := d.edit(goal, why, template.Put, letGo, resume); !move.Done() {
			return move
		}
		return d.main.awaitRollout(d.pods, goal.Tolerance)
	}
	switch {
	case goal.Aim == core.Promote:
		return rollOut("resume it, to roll out the new template", nil)
	case goal.Aim == core.Revert && goal.Wait:
		return rollOut("roll it back to the stable template", d.state.Running)
	case goal.Aim == core.Revert:
		return d.edit(goal, "put the stable template back", d.state.Running.Put)
	case goal.Aim == core.Park:
		return d.edit(goal, "pause it, so that a new template waits", goal.Template.Put, letGo, hold.Take(paused.To(true)))
	}
	return d.edit(goal, "resume it", goal.Template.Put, letGo)
}
