package steps

import (
	"context"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
)

// serviceCopyLabel marks a canary Service, and names its original.
const serviceCopyLabel = names.Prefix + "canary-service"

// addCanaryServices gives each Service a copy or subsets that select the new pods, once their revision is known.
func addCanaryServices(ctx context.Context, w *world) (kube.Move, error) {
	if !w.release.Isolated || w.NewRevision == "" {
		return kube.Move{}, nil
	}
	return w.forServices(ctx, func(svc service) ([]kube.Change, error) {
		if svc.subsets != nil {
			return nil, nil
		}
		if svc.taken {
			return nil, fault.Invalid.Errorf("Service/%s exists and is not ours, and the canary needs that name; rename it, or use --traffic share",
				names.Canary(svc.name))
		}
		if svc.stable == nil {
			return nil, nil
		}
		want, err := canaryService(svc.stable, w.RevisionLabel, w.NewRevision)
		if err != nil {
			return nil, err
		}
		if svc.canary == nil {
			w.record.Marker().Put(want)
			return kube.Create(kube.Services, want, "create it, for the new pods"), nil
		}
		return kube.Edit(kube.Services, svc.canary, "point it at the new pods", func(obj *kube.Object) {
			for _, field := range []string{"selector", "ports"} {
				value, _, _ := unstructured.NestedFieldNoCopy(want.Object, "spec", field)
				kube.Set(obj, value, "spec", field)
			}
			w.record.Marker().Put(obj)
		}), nil
	}, addCanarySubsets)
}

// canaryService builds the copy from a list of what may carry over, so that it never claims a node port, a load
// balancer or a DNS name.
func canaryService(stable *kube.Object, revisionLabel, revision string) (*kube.Object, error) {
	original, err := kube.As[corev1.Service](stable)
	if err != nil {
		return nil, err
	}
	spec := corev1.ServiceSpec{Selector: map[string]string{}, Ports: original.Spec.Ports}
	maps.Copy(spec.Selector, original.Spec.Selector)
	spec.Selector[revisionLabel] = revision
	spec.SessionAffinity, spec.SessionAffinityConfig = original.Spec.SessionAffinity, original.Spec.SessionAffinityConfig
	for i := range spec.Ports {
		spec.Ports[i].NodePort = 0
	}
	if headless(stable) {
		spec.ClusterIP = corev1.ClusterIPNone
	}
	obj := kube.Services.New(original.Namespace, names.Canary(original.Name))
	obj.SetLabels(kube.LabelsForCopy(stable))
	obj.SetOwnerReferences(kube.Owner(stable))
	kube.SetLabel(obj, serviceCopyLabel, original.Name)
	for key, value := range original.Annotations {
		// These say how to talk to the pods, who may, and how to scrape them.
		if strings.HasPrefix(key, "prometheus.io/") || strings.HasPrefix(key, "traefik.ingress.kubernetes.io/service.") ||
			key == "networking.istio.io/exportTo" {
			kube.SetAnnotation(obj, key, value)
		}
	}
	kube.Set(obj, kube.Fields(&spec), "spec")
	return obj, nil
}

func deleteCanaryServices(ctx context.Context, w *world) (kube.Move, error) {
	return w.forServices(ctx, func(svc service) ([]kube.Change, error) {
		if svc.canary == nil {
			return nil, nil
		}
		return kube.Delete(kube.Services, svc.canary, "delete it"), nil
	})
}
