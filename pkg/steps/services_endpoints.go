package steps

import (
	"context"
	"fmt"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/pkg/workload"
)

// canaryEndpoints waits until the ready new pods can be reached through each canary Service or subset.
func canaryEndpoints(ctx context.Context, w *world) (move kube.Move, err error) {
	for _, name := range w.release.Network.Services {
		subsets, err := w.subsetsOf(ctx, name)
		switch {
		case err != nil:
		case subsets != nil:
			move, err = w.subsetEndpoints(ctx, subsets)
		default:
			move, err = w.copyEndpoints(ctx, name)
		}
		if err != nil || !move.Done() {
			return move, err
		}
	}
	return kube.Move{}, nil
}

// copyEndpoints waits until a Service's canary copy has all the ready new pods as endpoints, and nothing else.
func (w *world) copyEndpoints(ctx context.Context, service string) (kube.Move, error) {
	want := w.New.Ready().Names()
	ready, err := w.endpoints(ctx, names.Canary(service))
	if err != nil || len(ready) > 0 && slices.Equal(ready, want) {
		return kube.Move{}, err
	}
	move := w.New.Await(0, "Service/%s has %d ready endpoints for %d ready new pods", names.Canary(service), len(ready), len(want))
	if len(ready) == 0 && len(want) > 0 && move.Cause == "" {
		move.Cause = "check that the new pods have the labels and the named ports of Service/" + service
	}
	return move, nil
}

// subsetEndpoints waits until the ready new pods are endpoints of the Service, and in each of its canary subsets.
func (w *world) subsetEndpoints(ctx context.Context, s *subsetted) (kube.Move, error) {
	endpoints, err := w.endpoints(ctx, s.Stable)
	if err != nil {
		return kube.Move{}, err
	}
	ready, reached, canaries := w.New.Ready(), 0, s.Canaries(objectsOf(s.rules))
	for _, pod := range ready {
		fits := slices.Contains(endpoints, pod.GetName())
		for _, selector := range canaries {
			fits = fits && selects(selector, pod.GetLabels())
		}
		if fits {
			reached++
		}
	}
	if reached > 0 && reached == len(ready) {
		return kube.Move{}, nil
	}
	move := w.New.Await(0, "%d of %d ready new pods are endpoints of Service/%s and in its canary subsets", reached, len(ready), s.Stable)
	if reached == 0 && len(ready) > 0 && move.Cause == "" {
		move.Cause = "check that the new pods have the labels and the named ports of Service/" + s.Stable + ", and the labels of its subsets"
	}
	return move, nil
}

// stableEndpoints waits until each Service has a ready endpoint, if any of pods is ready to be one.
func (w *world) stableEndpoints(ctx context.Context, pods workload.Pods) (kube.Move, error) {
	if len(pods.Ready()) == 0 {
		return kube.Move{}, nil
	}
	services, err := w.services(ctx)
	for _, svc := range services {
		if svc.stable == nil {
			continue
		}
		if ready, err := w.endpoints(ctx, svc.name); err != nil || len(ready) == 0 {
			return kube.Move{Waiting: fmt.Sprintf("Service/%s has no ready endpoint", svc.name)}, err
		}
	}
	return kube.Move{}, err
}

// endpoints returns the sorted names of a Service's ready pods.
func (w *world) endpoints(ctx context.Context, name string) ([]string, error) {
	query := kube.Query{Type: kube.EndpointSlices, Namespace: w.session.ref.Namespace, Selector: discoveryv1.LabelServiceName + "=" + name}
	parts, err := kube.List[discoveryv1.EndpointSlice](ctx, w.session.view, query)
	var pods []string
	for _, part := range parts {
		for _, endpoint := range part.Endpoints {
			if ready := endpoint.Conditions.Ready; len(part.Ports) > 0 && endpoint.TargetRef != nil && (ready == nil || *ready) {
				pods = append(pods, endpoint.TargetRef.Name)
			}
		}
	}
	return distinct(pods), err
}
