package network

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Service is a Service of the release and its canary copy. Either may be nil.
type Service struct {
	Name           string
	Stable, canary *kube.Object
	// taken is true if someone else's Service has the copy's name.
	taken bool
	// subsets is set if subsets take the place of the pin and the copy.
	subsets *subsetted
}

// Divided reports whether the new pods have a backend of their own, to which requests may be on their way.
func (s Service) Divided() bool {
	return s.canary != nil || s.subsets != nil && len(s.subsets.Canaries) > 0
}

// Services returns the Services that the release has, or may have, changed.
func Services(ctx context.Context, snap *reconcile.Snapshot) ([]Service, error) {
	if !snap.Release.Pinned {
		return nil, nil
	}
	view, namespace := snap.View, snap.Ref.Namespace
	var services []Service
	for _, name := range snap.Release.Network.Services {
		svc := Service{Name: name}
		var err error
		if svc.Stable, err = view.Get(ctx, kube.Services.Ref(namespace, name)); err != nil {
			return nil, err
		}
		if svc.canary, err = view.Get(ctx, kube.Services.Ref(namespace, names.Canary(name))); err != nil {
			return nil, err
		}
		if svc.canary != nil && svc.canary.GetLabels()[names.CanaryServiceLabel] != name {
			svc.canary, svc.taken = nil, true
		}
		if svc.subsets, err = subsetsOf(ctx, snap, name); err != nil {
			return nil, err
		}
		services = append(services, svc)
	}
	return services, nil
}

// forServices gathers the changes that each Service needs, and then those of the reconcilers that follow.
func forServices(ctx context.Context, snap *reconcile.Snapshot, each func(Service) ([]kube.Change, error), then ...reconcile.Reconciler) (move kube.Move, err error) {
	services, err := Services(ctx, snap)
	if err != nil {
		return kube.Move{}, err
	}
	for _, svc := range services {
		changes, err := each(svc)
		if err != nil {
			return kube.Move{}, err
		}
		move.Changes = append(move.Changes, changes...)
	}
	for _, reconciler := range then {
		more, err := reconciler(ctx, snap)
		if err != nil {
			return kube.Move{}, err
		}
		move.Changes = append(move.Changes, more.Changes...)
	}
	return move, nil
}

func selectorOf(svc *kube.Object) map[string]string {
	selector, _, _ := unstructured.NestedStringMap(svc.Object, "spec", "selector")
	return selector
}

// OwnersSelector is a Service's selector without our pin.
func OwnersSelector(snap *reconcile.Snapshot, svc *kube.Object) map[string]string {
	selector := selectorOf(svc)
	if marker, _ := record.MarkerOn(svc, snap.Ref.ID()); marker != nil { // A damaged marker is reported elsewhere.
		delete(selector, cmp.Or(marker.Network.PinLabel, snap.RevisionLabel))
	}
	return selector
}

func headless(svc *kube.Object) bool {
	address, _, _ := unstructured.NestedString(svc.Object, "spec", "clusterIP")
	return address == corev1.ClusterIPNone
}

// Selects reports whether a Service's selector picks a pod. An empty one picks none.
func Selects(selector, podLabels map[string]string) bool {
	return len(selector) > 0 && labels.SelectorFromValidatedSet(selector).Matches(labels.Set(podLabels))
}

// ForeignPod names a pod that the Service selects and that is not the workload's. Pinning would cut it off.
func ForeignPod(ctx context.Context, snap *reconcile.Snapshot, svc *kube.Object) (string, error) {
	pods, err := workload.ListPods(ctx, snap.View, svc.GetNamespace(), labels.Set(OwnersSelector(snap, svc)).String())
	for _, pod := range pods {
		if pod.Live() && !snap.Owns(pod) && !pod.Has(names.HookLabel) {
			return pod.GetName(), nil
		}
	}
	return "", err
}

// MainService is the one that a route points at. Among several, or with no route, it is the one with the workload's
// name, or else the first.
func MainService(snap *reconcile.Snapshot) string {
	var routed []string
	for _, ref := range snap.Release.Network.Routes {
		if kind, err := kindWithEditor(ref, snap.Release.Scripts); err == nil {
			routed = append(routed, ServedBy(snap, routeOf(ref, kind, snap.View.Known(kind.Type().Ref(ref.Namespace, ref.Name))))...)
		}
	}
	if len(routed) == 0 {
		routed = snap.Release.Network.Services
	}
	if slices.Contains(routed, snap.Ref.Name) {
		return snap.Ref.Name
	}
	return slices.Min(routed)
}
