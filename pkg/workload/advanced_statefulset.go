package workload

import (
	"strconv"
	"strings"

	kruisev1beta1 "github.com/openkruise/kruise-api/apps/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/canary-step/canary-step/internal/kube"
)

func advancedStatefulSetKind() *kind {
	return setKind(kind{
		name: "asts", aliases: []string{"sts"}, typ: kube.NewType(kruiseGroup, "v1beta1", "statefulsets", "StatefulSet"),
		observe: byFacts(readAdvancedStatefulSet),
	}, kube.Need{Type: kube.Pods, Verbs: []string{"delete"}})
}

func readAdvancedStatefulSet(sts *kruisev1beta1.StatefulSet) facts {
	status, rolling, replicas := sts.Status, orZero(sts.Spec.UpdateStrategy.RollingUpdate), orZero(sts.Spec.Replicas)
	start := int(orZero(sts.Spec.Ordinals).Start)
	f := ordinals{
		start: start, current: status.CurrentRevision, unordered: rolling.UnorderedUpdate != nil,
		reserved: func(below int) int { return countReserved(sts.Spec.ReserveOrdinals, start, below) },
	}.facts()
	f.replicas, f.selector, f.minReady, f.governing = int(replicas), sts.Spec.Selector, orZero(rolling.MinReadySeconds), sts.Spec.ServiceName
	f.observed, f.update = status.ObservedGeneration >= sts.Generation && status.UpdateRevision != "", status.UpdateRevision
	f.settled = status.CurrentRevision == status.UpdateRevision && status.UpdatedReplicas == replicas && status.ReadyReplicas == replicas
	switch {
	case sts.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		f.obstacle = onDelete
	case rolling.Paused:
		f.obstacle = strategyPause
	case orZero(rolling.Partition) != 0 && !ours(sts.Labels, rollingPartition):
		f.obstacle = ownPartition
	}
	return f
}

// countReserved counts the ordinals in [from, below) that a list of numbers and ranges such as "3-5" names.
func countReserved(reserved []intstr.IntOrString, from, below int) int {
	named := map[int]bool{}
	for _, item := range reserved {
		lowText, highText, isRange := strings.Cut(item.String(), "-")
		low, _ := strconv.Atoi(strings.TrimSpace(lowText)) // Kruise has checked them.
		high := low
		if isRange {
			high, _ = strconv.Atoi(strings.TrimSpace(highText))
		}
		for ordinal := max(low, from); ordinal <= min(high, below-1); ordinal++ {
			named[ordinal] = true
		}
	}
	return len(named)
}
