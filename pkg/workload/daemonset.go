package workload

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/canary-step/canary-step/internal/kube"
)

const strategyType field = "updateStrategy.type"

func daemonSetKind() *kind {
	return setKind(kind{
		name: "daemonset", aliases: []string{"ds"}, typ: kube.NewType(appsv1.GroupName, "v1", "daemonsets", "DaemonSet"),
		observe: byFacts(readDaemonSet),
	}, kube.Need{Type: kube.Evictions, Verbs: []string{"create"}})
}

// readDaemonSet holds a DaemonSet with OnDelete. It has no partition, so we evict the pods of each batch.
func readDaemonSet(ds *appsv1.DaemonSet) facts {
	status, strategy := ds.Status, ds.Spec.UpdateStrategy
	replicas := int(status.DesiredNumberScheduled)
	limit := intstr.ValueOrDefault(orZero(strategy.RollingUpdate).MaxUnavailable, intstr.FromInt32(1))
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(limit, replicas, true) // The server has checked it.
	closed := []setting{{strategyType, string(appsv1.OnDeleteDaemonSetStrategyType)}}
	f := facts{
		replicas: replicas, selector: ds.Spec.Selector, minReady: ds.Spec.MinReadySeconds, observed: status.ObservedGeneration >= ds.Generation,
		settled:       int(status.UpdatedNumberScheduled) == replicas && int(status.NumberReady) == replicas,
		revisionLabel: appsv1.DefaultDaemonSetUniqueLabelKey, shortRevision: true, alwaysShares: true,
		hold: hold{strategyType}, closed: closed, limit: func(*set, int) []setting { return closed },
		push: func(s *set, behind int) []kube.Change { return evictions(s, behind, unavailable) },
	}
	if strategy.Type == appsv1.OnDeleteDaemonSetStrategyType && !ours(ds.Labels, strategyType) {
		f.obstacle = onDelete
	} else if unavailable == 0 && replicas > 0 {
		f.obstacle = "its maxUnavailable is 0, and a batch has to remove a pod before its replacement starts; allow at least 1"
	}
	return f
}

// evictions picks the next laggards to replace, those that are not available first since they cost nothing.
func evictions(s *set, behind, maxUnavailable int) (changes []kube.Change) {
	if !s.state.Held {
		return nil // The controller is rolling.
	}
	available, _ := s.state.Own.available(s.minReady)
	budget := maxUnavailable - (s.replicas - available)
	cost := func(pod *Pod) int {
		n, _ := Pods{pod}.available(s.minReady)
		return n
	}
	laggards := slices.SortedStableFunc(slices.Values(s.laggards), func(a, b *Pod) int { return cmp.Compare(cost(a), cost(b)) })
	for _, pod := range laggards[:max(len(laggards)-behind, 0)] {
		if budget -= cost(pod); budget < 0 && cost(pod) > 0 {
			break
		}
		changes = append(changes, kube.Evict(pod.object(), "evict it, so that it comes back on the workload's template")...)
	}
	return changes
}
