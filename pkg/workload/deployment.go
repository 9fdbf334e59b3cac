package workload

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/internal/kube"
)

const (
	hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

	paused         field = "paused"
	maxSurge       field = "strategy.rollingUpdate.maxSurge"
	maxUnavailable field = "strategy.rollingUpdate.maxUnavailable"
)

func deploymentKind() *kind {
	return &kind{
		name: "deployment", aliases: []string{"deploy"}, typ: kube.Deployments, styles: []Style{canaryStyle, partitionStyle},
		needs: func(style Style) []kube.Need {
			if style == partitionStyle {
				return []kube.Need{kube.Read(kube.Deployments, "patch"), kube.Read(kube.ReplicaSets, "create", "patch", "delete")}
			}
			return []kube.Need{kube.Read(kube.Deployments, "create", "patch", "delete"), kube.Read(kube.ReplicaSets)}
		},
		observe: observeDeployment,
	}
}

// pausedDeployment is what both styles of Deployment share: the hold, and the way to an end.
type pausedDeployment struct {
	state   State
	rollout Rollout
	main    *deployment // nil if deleted
	pods    Pods
}

func observeDeployment(ctx context.Context, view *kube.View, ref Ref, rollout Rollout) (Workload, error) {
	main, err := getDeployment(ctx, view, ref.Ref)
	if err != nil {
		return nil, err
	}
	d := pausedDeployment{rollout: rollout, main: main}
	d.state = State{Style: rollout.Style, RevisionLabel: hashLabel, StableRevision: rollout.StableRevision, Selector: rollout.Selector}
	if main != nil {
		d.state.Selector = metav1.FormatLabelSelector(main.Spec.Selector)
		if _, _, held := maxSurge.values(main.object); held {
			d.state.Style = cmp.Or(d.state.Style, partitionStyle)
		}
	}
	if d.state.Style == partitionStyle {
		return observePartition(ctx, view, ref, d)
	}
	d.state.Style = canaryStyle
	return observeCanary(ctx, view, ref, d)
}

// list reads the pods, and returns the ReplicaSets that the selector picks.
func (d *pausedDeployment) list(ctx context.Context, view *kube.View, namespace string) (sets []*kube.Object, err error) {
	if d.state.Selector == "" {
		return nil, nil
	}
	if sets, err = kube.List[kube.Object](ctx, view, kube.Query{Type: kube.ReplicaSets, Namespace: namespace, Selector: d.state.Selector}); err != nil {
		return nil, err
	}
	if d.pods, err = ListPods(ctx, view, namespace, d.state.Selector); err == nil && d.main != nil {
		d.main.claim(sets)
		d.describe()
	}
	return sets, err
}

func (d *pausedDeployment) describe() {
	s, main := &d.state, d.main
	s.Object, s.Replicas, s.Template, s.Observed = main.object, replicasOf(main.object), TemplateOf(main.object), main.observed()
	taken, lifted := hold{paused}.state(main.object)
	s.Held = taken && lifted == ""
	current := main.revisionOf(s.Template)
	if s.StableRevision == "" && s.Held {
		s.StableRevision = cmp.Or(main.activeRevision(), main.revisionOf(d.rollout.Stable))
	}
	s.StableRevision = cmp.Or(s.StableRevision, current)
	s.Running = d.rollout.running(main.templateOf(s.StableRevision))
	s.Own = d.pods.where(func(p *Pod) bool { return p.Live() && main.owns(p) })
	s.Stable = s.Own.on(hashLabel, s.StableRevision)
	s.Spreading = !main.Spec.Paused && !s.Template.Equal(s.Running)

	starting := d.rollout.StableRevision == ""
	switch s.Obstacle = (hold{paused}).applied(main.object); {
	case main.Labels[copyLabel] != "":
		s.Obstacle = fmt.Sprintf("it is the canary of deployment/%s; name that one instead", main.Labels[copyLabel])
	case main.recreates():
		s.Obstacle = "its strategy is Recreate, which never runs two versions at once and would end the release with an outage; use RollingUpdate"
	case starting && main.Spec.Paused && !s.Held:
		s.Obstacle = "someone else has paused it; resume it with kubectl rollout resume"
	case starting && (s.StableRevision == "" || main.runsOther(s.StableRevision)):
		s.Obstacle = midRollout
	}
	switch {
	case !s.Template.Equal(d.rollout.New):
		s.Drift = "its pod template was changed"
	case !main.Spec.Paused:
		s.Drift = "it was resumed"
	case main.recreates():
		s.Drift = "its strategy is now Recreate, so a promotion would stop every stable pod at once"
	}
}

// noteOthers takes it as drift if the Deployment is meant to have pods of any revision but these.
func (d *pausedDeployment) noteOthers(revisions ...string) {
	if d.main.runsOther(revisions...) {
		d.state.Spreading, d.state.Drift = true, cmp.Or(d.state.Drift, "it runs pods of another revision")
	}
}

func (d *pausedDeployment) State() *State { return &d.state }

func (d *pausedDeployment) edit(goal Goal, why string, edits ...func(*kube.Object)) kube.Move {
	return edit(kube.Deployments, d.main.object, goal, why, edits...)
}

// end serves the aims in which the styles do not differ.
func (d *pausedDeployment) end(goal Goal) kube.Move {
	letGo := hold{paused, maxSurge, maxUnavailable}.restore
	rollOut := func(why string, template Template) kube.Move {
		if move := d.edit(goal, why, template.Put, letGo, func(obj *kube.Object) { paused.put(obj, nil) }); !move.Done() {
			return move
		}
		return d.main.awaitRollout(d.pods, goal.Tolerance)
	}
	switch {
	case goal.Aim == Promote:
		return rollOut("resume it, to roll out the new template", nil)
	case goal.Aim == Revert && goal.Wait:
		return rollOut("roll it back to the stable template", d.state.Running)
	case goal.Aim == Revert:
		return d.edit(goal, "put the stable template back", d.state.Running.Put)
	case goal.Aim == Park:
		return d.edit(goal, "pause it, so that a new template waits", goal.Template.Put, letGo, take(setting{paused, true}))
	}
	return d.edit(goal, "resume it", goal.Template.Put, letGo)
}
