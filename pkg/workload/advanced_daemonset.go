package workload

import (
	kruisev1alpha1 "github.com/openkruise/kruise-api/apps/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/canary-step/canary-step/internal/kube"
)

func advancedDaemonSetKind() *kind {
	return setKind(kind{
		name: "ads", aliases: []string{"daemon"}, typ: kube.NewType(kruiseGroup, "v1alpha1", "daemonsets", "DaemonSet"),
		observe: byFacts(readAdvancedDaemonSet),
	})
}

func readAdvancedDaemonSet(ds *kruisev1alpha1.DaemonSet) facts {
	status, rolling := ds.Status, orZero(ds.Spec.UpdateStrategy.RollingUpdate)
	replicas := status.DesiredNumberScheduled
	f := facts{
		replicas: int(replicas), selector: ds.Spec.Selector, minReady: ds.Spec.MinReadySeconds,
		observed: status.ObservedGeneration >= ds.Generation && status.DaemonSetHash != "", update: status.DaemonSetHash,
		settled:       status.UpdatedNumberScheduled == replicas && status.NumberReady == replicas,
		revisionLabel: appsv1.DefaultDaemonSetUniqueLabelKey, shortRevision: true, alwaysShares: true,
		hold: hold{rollingPartition}, closed: []setting{{rollingPartition, beyondAll}},
		limit: func(_ *set, behind int) []setting { return []setting{{rollingPartition, int64(behind)}} },
	}
	switch {
	case ds.Spec.UpdateStrategy.Type == kruisev1alpha1.OnDeleteDaemonSetStrategyType:
		f.obstacle = onDelete
	case orZero(rolling.Paused):
		f.obstacle = strategyPause
	case rolling.Selector != nil:
		f.obstacle = "its update strategy has a node selector, so a rollout would never reach the other nodes; remove rollingUpdate.selector"
	case orZero(rolling.Partition) != 0 && !ours(ds.Labels, rollingPartition):
		f.obstacle = ownPartition
	}
	return f
}
