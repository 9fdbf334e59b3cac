package workload

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/canary-step/canary-step/internal/kube"
)

func statefulSetKind() *kind {
	return setKind(kind{
		name: "statefulset", aliases: []string{"sts"}, typ: kube.NewType(appsv1.GroupName, "v1", "statefulsets", "StatefulSet"),
		observe: byFacts(readStatefulSet),
	}, kube.Need{Type: kube.Pods, Verbs: []string{"delete"}})
}

func readStatefulSet(set *appsv1.StatefulSet) facts {
	status, replicas := set.Status, orZero(set.Spec.Replicas)
	f := ordinals{start: int(orZero(set.Spec.Ordinals).Start), current: status.CurrentRevision}.facts()
	f.replicas, f.selector, f.minReady, f.governing = int(replicas), set.Spec.Selector, set.Spec.MinReadySeconds, set.Spec.ServiceName
	f.observed, f.update = status.ObservedGeneration >= set.Generation && status.UpdateRevision != "", status.UpdateRevision
	f.settled = status.CurrentRevision == status.UpdateRevision && status.UpdatedReplicas == replicas && status.ReadyReplicas == replicas
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		f.obstacle = onDelete
	} else if orZero(orZero(set.Spec.UpdateStrategy.RollingUpdate).Partition) != 0 && !ours(set.Labels, rollingPartition) {
		f.obstacle = ownPartition
	}
	return f
}
