package workload

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/internal/kube"
)

const (
	collaSetName = "CollaSet"

	// byLabel lets the controller update only the pods that have includedLabel. It wins over a partition.
	byLabel     field = "updateStrategy.rollingUpdate.byLabel"
	byPartition field = "updateStrategy.rollingUpdate.byPartition.partition"

	includedLabel = "collaset.kusionstack.io/update-included"
	// originLabel is on a pod that replaces another, for as long as that one exists.
	originLabel    = "collaset.kusionstack.io/replace-pair-origin-name"
	availableLabel = "podopslifecycle.kusionstack.io/service-available"
	leavingLabel   = "collaset.kusionstack.io/to-delete"
)

// collaSetObject is the part of KusionStack's CollaSet that we read.
type collaSetObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas int                   `json:"replicas"`
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		CurrentRevision    string             `json:"currentRevision"`
		UpdatedRevision    string             `json:"updatedRevision"`
		Conditions         []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func collaSetKind() *kind {
	return setKind(kind{
		name: "collaset", aliases: []string{"cls"}, typ: kube.NewType("apps.kusionstack.io", "v1alpha1", "collasets", collaSetName),
		styles: []Style{labelStyle, partitionStyle}, observe: observeCollaSet,
	}, kube.Need{Type: kube.Evictions, Verbs: []string{"create"}})
}

func observeCollaSet(ctx context.Context, view *kube.View, ref Ref, rollout Rollout) (Workload, error) {
	s, err := observeSet(ctx, view, ref, rollout, func(cls *collaSetObject) facts { return readCollaSet(cls, rollout.Style) })
	if err != nil {
		return nil, err
	}
	// Such a pod would take the new template in the moment of the hold.
	if i := slices.IndexFunc(s.state.Own, (*Pod).included); i >= 0 && rollout.StableRevision == "" && s.state.Obstacle == "" {
		s.state.Obstacle = "pod " + s.state.Own[i].Name + " has the label " + includedLabel + ", which no hold stops; remove it"
	}
	return collaSet{s}, nil
}

func readCollaSet(cls *collaSetObject, style Style) facts {
	status, labelled := cls.Status, []setting{{byLabel, map[string]any{}}}
	f := facts{
		replicas: cls.Spec.Replicas, selector: cls.Spec.Selector,
		observed: status.ObservedGeneration >= cls.Generation && status.UpdatedRevision != "", update: status.UpdatedRevision,
		settled:       status.CurrentRevision == status.UpdatedRevision,
		revisionLabel: appsv1.ControllerRevisionHashLabelKey,
		// With neither setting the controller would restart every pod at once, so a rollout goes by label too.
		hold: hold{byLabel}, closed: labelled, open: labelled,
		limit: func(*set, int) []setting { return labelled },
		tidy:  excludeAll, counted: withoutOrigins,
	}
	if style == partitionStyle || ours(cls.Labels, byPartition) {
		f.hold = append(f.hold, byPartition)
	}
	for _, condition := range status.Conditions {
		if condition.Reason == "ScaleOutFailed" && condition.Status == metav1.ConditionFalse {
			f.failure = "CollaSet/" + cls.Name + " cannot create pods: " + condition.Message
		}
	}
	return f
}

// collaSet paces a set whose controller has no maxUnavailable, and updates together all the pods that it may.
type collaSet struct{ *set }

// Next uses the partition for forward batches alone. The rest goes by label, which has one meaning.
func (c collaSet) Next(goal Goal) kube.Move {
	s := *c.set
	spare := max(s.replicas/4, 1) + goal.Tolerance.Of(len(s.updated))
	if goal.Aim == Batch && s.rollout.PartitionMeans != "" && s.rollout.Strays == 0 {
		s.limit = func(s *set, behind int) []setting { return partitionFor(s, behind, spare) }
	} else {
		s.push = func(s *set, behind int) []kube.Change {
			return append(unstick(s), include(s, behind, spare)...)
		}
	}
	return s.Next(goal)
}

// partitionFor moves the partition toward behind laggards, with at most spare updated pods not yet ready.
func partitionFor(s *set, behind, spare int) []setting {
	if !s.state.Observed {
		return nil
	}
	count := min(s.replicas-behind, max(len(s.updated), len(s.updated.Ready())+spare))
	if s.rollout.PartitionMeans == countsKept {
		count = s.replicas - count
	}
	return []setting{{byPartition, int64(count)}, {byLabel, nil}}
}

// include labels pods until only behind of them will lag: those that do not serve, and then others for as long as at
// most spare pods are out of service.
func include(s *set, behind, spare int) (changes []kube.Change) {
	waiting := s.laggards.where(func(p *Pod) bool { return !p.included() && p.Labels[originLabel] == "" })
	serving := waiting.Ready()
	room := spare - (s.replicas - len(s.updated.Ready()) - len(serving))
	next := slices.Concat(waiting.where(func(p *Pod) bool { return !p.Ready() }), serving[:min(max(room, 0), len(serving))])
	for _, pod := range next[:min(max(len(waiting)-behind, 0), len(next))] {
		changes = append(changes, pod.label(map[string]string{includedLabel: "true"})...)
	}
	return changes
}

// unstick removes the pods on which a rollback would wait for ever: one that is back on the image that it never left,
// and a replacement that became available just as its origin was wanted again.
func unstick(s *set) (changes []kube.Change) {
	if !s.reverting() {
		return nil
	}
	for _, pod := range s.updated {
		if pod.sameImage() != "" {
			changes = append(changes, kube.Evict(pod.object(), "its update in place cannot end")...)
		}
	}
	staying := s.pods.on(s.revisionLabel, s.update).where(func(p *Pod) bool { return p.Live() && !p.has(leavingLabel) }).Names()
	for _, pod := range s.laggards {
		if pod.has(availableLabel) && slices.Contains(staying, pod.Labels[originLabel]) {
			changes = append(changes, kube.Evict(pod.object(), "the pod that it was to replace stays")...)
		}
	}
	return changes
}

func excludeAll(s *set) (changes []kube.Change) {
	for _, pod := range s.state.Own {
		changes = append(changes, pod.label(map[string]string{includedLabel: ""})...)
	}
	return changes
}

// withoutOrigins lets the new pod of a replacement pair stand for both.
func withoutOrigins(own Pods) Pods {
	replaced := map[string]bool{}
	for _, pod := range own {
		replaced[pod.Labels[originLabel]] = true
	}
	return own.where(func(p *Pod) bool { return !replaced[p.Name] })
}

func (p *Pod) included() bool { return p.has(includedLabel) }
