package network

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/pkg/workload"
)

// longestDeparture is Kubernetes' default grace period. A pod may have one of hours, which must not hold up a rollback.
const longestDeparture = 30 * time.Second

// Departed keeps the Services pinned while the pods that they exclude are terminating and still serve. Unpinned, a
// Service lists those again, and some proxies then send them requests until the connections fail.
// The wait is short, and what cannot be read does not prolong it.
func Departed() reconcile.Reconciler {
	began := time.Now()
	return func(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		if snap.Force || !snap.Release.Pinned {
			return kube.Move{}, nil
		}
		routes, _ := Routes(ctx, snap)
		if !slices.ContainsFunc(routes, func(r Route) bool { return r.Kind.Pace(r.Object).Lingers }) {
			return kube.Move{}, nil
		}
		longest := longestDeparture
		if snap.Timeout > 0 {
			longest = min(longest, snap.Timeout/4)
		}
		services, _ := Services(ctx, snap)
		for _, svc := range services {
			if svc.Stable == nil {
				continue
			}
			pods, _ := workload.ListPods(ctx, snap.View, snap.Ref.Namespace, labels.Set(OwnersSelector(snap, svc.Stable)).String())
			for _, pod := range pods {
				if servesWhileTerminating(pod) && !Selects(selectorOf(svc.Stable), pod.GetLabels()) {
					return reconcile.WaitUntil(began.Add(longest), "pod "+pod.GetName()+" is terminating, and would get requests again"), nil
				}
			}
		}
		return kube.Move{}, nil
	}
}

func servesWhileTerminating(pod *workload.Pod) bool {
	return pod.DeletionTimestamp != nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
