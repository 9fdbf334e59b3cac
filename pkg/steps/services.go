package steps

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

// service is a Service of the release and its canary copy. Either may be nil.
type service struct {
	name           string
	stable, canary *kube.Object
	// taken is true if someone else's Service has the copy's name.
	taken bool
	// subsets is set if DestinationRules take the place of the pin and the copy.
	subsets *subsetted
}

// divided reports whether the new pods have a backend of their own, to which requests may be on their way.
func (s service) divided() bool {
	return s.canary != nil || s.subsets != nil && len(s.subsets.Canaries(objectsOf(s.subsets.rules))) > 0
}

// services returns the Services that the release has, or may have, changed.
func (w *world) services(ctx context.Context) ([]service, error) {
	if !w.release.Pinned {
		return nil, nil
	}
	view, namespace := w.session.view, w.session.ref.Namespace
	var services []service
	for _, name := range w.release.Network.Services {
		svc := service{name: name}
		var err error
		if svc.stable, err = view.Get(ctx, kube.Services.Ref(namespace, name)); err != nil {
			return nil, err
		}
		if svc.canary, err = view.Get(ctx, kube.Services.Ref(namespace, names.Canary(name))); err != nil {
			return nil, err
		}
		if svc.canary != nil && svc.canary.GetLabels()[serviceCopyLabel] != name {
			svc.canary, svc.taken = nil, true
		}
		if svc.subsets, err = w.subsetsOf(ctx, name); err != nil {
			return nil, err
		}
		services = append(services, svc)
	}
	return services, nil
}

// forServices gathers the changes that each Service needs, and then those of the stages that follow.
func (w *world) forServices(ctx context.Context, each func(service) ([]kube.Change, error), then ...stage) (move kube.Move, err error) {
	services, err := w.services(ctx)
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
	for _, stage := range then {
		more, err := stage(ctx, w)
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

// ownersSelector is a Service's selector without our pin.
func (w *world) ownersSelector(svc *kube.Object) map[string]string {
	selector := selectorOf(svc)
	if marker, _ := record.MarkerOn(svc, w.session.ref.ID()); marker != nil { // A damaged marker is reported elsewhere.
		delete(selector, w.RevisionLabel)
	}
	return selector
}

func headless(svc *kube.Object) bool {
	address, _, _ := unstructured.NestedString(svc.Object, "spec", "clusterIP")
	return address == corev1.ClusterIPNone
}

func selects(selector, podLabels map[string]string) bool {
	return len(selector) > 0 && labels.SelectorFromValidatedSet(selector).Matches(labels.Set(podLabels))
}

// stranger names a pod that the Service selects and that is not the workload's. Pinning would cut it off.
func (w *world) stranger(ctx context.Context, svc *kube.Object) (string, error) {
	pods, err := workload.ListPods(ctx, w.session.view, svc.GetNamespace(), labels.Set(w.ownersSelector(svc)).String())
	for _, pod := range pods {
		if pod.Live() && !w.workload.Owns(pod) {
			return pod.GetName(), nil
		}
	}
	return "", err
}

// distinct returns the lists' items in order, each once.
func distinct(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
