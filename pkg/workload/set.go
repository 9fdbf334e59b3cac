package workload

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/internal/kube"
)

// set is a workload whose controller replaces the pods itself and keeps ControllerRevisions: every kind but Deployment.
type set struct {
	facts
	state   State
	typ     kube.Type
	rollout Rollout
	// pods are all that the selector picks, also those that do not count.
	pods Pods
	// update is the revision of the template, once the controller has seen it. Pods are updated to it, or lag.
	update            string
	updated, laggards Pods
}

// facts are what one kind of set says of an object.
type facts struct {
	replicas int
	selector *metav1.LabelSelector
	minReady int32
	observed bool
	// update names the ControllerRevision of the template. Where the status has none, the newest counts.
	update string
	// settled is true if the status shows a finished rollout.
	settled bool
	// obstacle says why the object cannot be held, and failure why its controller cannot make pods.
	obstacle, failure string
	governing         string

	// revisionLabel holds a ControllerRevision's name or, with shortRevision, its last part.
	revisionLabel string
	shortRevision bool
	alwaysShares  bool

	// hold is every field that the settings below may name.
	hold hold
	// closed keeps the controller from replacing any pod.
	closed []setting
	// limit lets it replace pods until only behind of them lag.
	limit func(s *set, behind int) []setting
	// open lets it replace all. Without any, the owner's own settings do.
	open []setting
	// push, if set, returns the writes to pods that are needed for only behind of them to lag.
	push func(s *set, behind int) []kube.Change
	// tidy, if set, returns the writes that take back what push left on pods.
	tidy func(s *set) []kube.Change
	// counted, if set, picks the live pods that count, where two may stand for one.
	counted func(own Pods) Pods
}

// setKind completes the description of a kind of set, which may need more permissions than all of them do.
func setKind(k kind, more ...kube.Need) *kind {
	if k.styles == nil {
		k.styles = []Style{partitionStyle}
	}
	k.needs = func(Style) []kube.Need {
		return append([]kube.Need{kube.Read(k.typ, "patch"), kube.Read(kube.ControllerRevisions)}, more...)
	}
	return &k
}

// byFacts observes a kind for which the facts that read finds in an object say everything.
func byFacts[T any](read func(*T) facts) observer {
	return func(ctx context.Context, view *kube.View, ref Ref, rollout Rollout) (Workload, error) {
		return observeSet(ctx, view, ref, rollout, read)
	}
}

func observeSet[T any](ctx context.Context, view *kube.View, ref Ref, rollout Rollout, read func(*T) facts) (*set, error) {
	obj, err := view.Get(ctx, ref.Ref)
	typed := new(T) // Its facts still say how the Services of a deleted workload were pinned.
	if obj != nil {
		typed, err = kube.As[T](obj)
	}
	if err != nil {
		return nil, err
	}
	s := &set{facts: read(typed), typ: ref.Type, rollout: rollout}
	s.state = State{
		Style: cmp.Or(rollout.Style, ref.kind.styles[0]), Selector: rollout.Selector, RevertsInBatches: true,
		RevisionLabel: s.revisionLabel, StableRevision: rollout.StableRevision,
	}
	if obj == nil {
		return s, nil
	}
	return s, s.observe(ctx, view, obj)
}

func (s *set) observe(ctx context.Context, view *kube.View, obj *kube.Object) error {
	state := &s.state
	state.Object, state.Replicas, state.Template = obj, s.replicas, TemplateOf(obj)
	state.Selector, state.Governing, state.AlwaysShares = metav1.FormatLabelSelector(s.selector), s.governing, s.alwaysShares
	history, err := readHistory(ctx, view, obj, state.Selector, s.shortRevision)
	if err != nil {
		return err
	}
	if s.pods, err = ListPods(ctx, view, obj.GetNamespace(), state.Selector); err != nil {
		return err
	}
	if state.Own = s.pods.where(func(p *Pod) bool { return p.Live() && s.Owns(p) }); s.counted != nil {
		state.Own = s.counted(state.Own)
	}
	if s.observed {
		s.update = history.revisionOf(s.facts.update, state.Template)
	}
	state.Observed = s.update != ""
	s.updated, s.laggards = state.Own.on(s.revisionLabel, s.update), state.Own.notOn(s.revisionLabel, s.update)
	s.describe(history)
	return nil
}

func (s *set) describe(history history) {
	state := &s.state
	taken, changed := s.hold.state(state.Object)
	state.Held = taken && changed == ""
	starting := state.StableRevision == ""
	if starting && state.Held {
		state.StableRevision = s.heldRevision(history)
	}
	state.StableRevision = cmp.Or(state.StableRevision, s.update)
	if state.Running = s.rollout.running(history.templateOf(state.StableRevision)); state.StableRevision == s.update {
		state.Running = state.Template
	}
	state.Stable, state.New = state.Own.on(s.revisionLabel, state.StableRevision), state.Own.notOn(s.revisionLabel, state.StableRevision)
	state.Spreading = !state.Held && !state.Template.Equal(state.Running)

	switch state.Obstacle = cmp.Or(s.obstacle, s.hold.applied(state.Object)); {
	case state.Obstacle != "":
	case s.replicas == 0:
		state.Obstacle = "it has no pods, and its new pods can only take the place of others; scale it up first"
	case starting && (state.Running == nil || len(state.New) > 0 && (!state.Held || len(state.New.notOn(s.revisionLabel, s.update)) > 0)):
		state.Obstacle = midRollout
	}
	switch {
	case !state.Template.Equal(s.rollout.New):
		state.Drift = "its pod template was changed"
	case !state.Held:
		state.Drift = "its update strategy was changed"
	default:
		state.NewRevision = s.update
	}
	if s.rollout.Strays > 0 {
		state.New = state.Stable
	}
	state.Planned = len(state.New)
}

// heldRevision finds the stable revision behind a hold. Pods cannot be relied on for it: there may be none just now,
// and in some kinds a lost or added pod starts on the template that waits.
func (s *set) heldRevision(history history) string {
	if revision := history.revisionOf("", s.rollout.Stable); revision != "" && s.rollout.Stable != nil {
		return revision
	}
	if len(s.laggards) > 0 {
		return s.laggards[0].Labels[s.revisionLabel]
	}
	return ""
}

func (s *set) State() *State { return &s.state }

func (s *set) Owns(pod *Pod) bool {
	return s.state.Object != nil && pod.controller().UID == s.state.Object.GetUID()
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		return *p
	}
	return v
}

const (
	rollingPartition field = "updateStrategy.rollingUpdate.partition"
	// beyondAll is a partition that no workload outgrows.
	beyondAll = int64(32767)

	onDelete      = "its update strategy is OnDelete, so its pods are replaced by hand; use RollingUpdate"
	ownPartition  = "someone else holds it with a partition; set that to 0"
	strategyPause = "someone else has paused its update strategy; unpause it"
)
