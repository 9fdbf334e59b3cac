package verification

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/workload"
)

// loadVerbs is empty if there is no load check.
func (v Spec) loadVerbs() (verbs []string) {
	for _, spec := range v.Checks {
		verbs = append(verbs, spec.Load.Verbs()...)
	}
	return verbs
}

// PermitLoad names the permissions that the load checks take, and that the caller lacks.
func PermitLoad(ctx context.Context, snap *reconcile.Snapshot, v Spec) error {
	if len(v.loadVerbs()) == 0 {
		return nil
	}
	need := kube.Need{Type: kube.NewType("", "v1", "pods/proxy", "PodProxyOptions"), Verbs: v.loadVerbs()}
	missing, err := snap.View.Missing(ctx, snap.Ref.Namespace, []kube.Need{need})
	if err != nil || len(missing) == 0 {
		return err
	}
	return fault.Invalid.Errorf("the load check lacks a permission in namespace %s: %s\nAdd it to the Role. The one in deploy/role.yaml has get, which is for GET alone.",
		snap.Ref.Namespace, strings.Join(missing, ", "))
}

// TryLoads refuses a load check that cannot work, and says at once if one might not, before the release starts.
func TryLoads(ctx context.Context, snap *reconcile.Snapshot, config *rest.Config, v Spec) error {
	if err := PermitLoad(ctx, snap, v); err != nil || len(v.loadVerbs()) == 0 {
		return err
	}
	pods, err := loadPorts(ctx, snap)
	if err != nil {
		return err
	}
	subject := SubjectOf(snap)
	subject.Pods = func() analysis.Pods { return withPods(pods, snap) }
	doubts, err := analysis.TryLoads(ctx, apiServer(config), v.Checks, subject)
	for _, doubt := range doubts {
		warnNow(snap, doubt)
	}
	return err
}

// Estimate says how long a stage's comparisons need, and warns if they may not take that long. share is the new pods' part
// of the traffic, or 0 if that cannot be known.
func Estimate(ctx context.Context, snap *reconcile.Snapshot, config *rest.Config, v Spec, stage int, share float64) error {
	estimates, err := analysis.Estimates(ctx, apiServer(config), v.Checks, SubjectOf(snap), share, v.Schedule)
	for _, estimate := range estimates {
		if text := fmt.Sprintf("stage %d: %s", stage, estimate.Text); estimate.TooLong {
			snap.Warnf("%s", text)
		} else {
			snap.Logf("%s", text)
		}
	}
	return err
}

// warnNow also logs the warning, since those of the result are printed only at the end.
func warnNow(snap *reconcile.Snapshot, warning string) {
	if !slices.Contains(snap.Warnings, warning) {
		snap.Logf("warning: %s", warning)
	}
	snap.Warnf("%s", warning)
}

// loadPorts gives the ports of the release's Service and templates. The routes must have been read for this snapshot.
func loadPorts(ctx context.Context, snap *reconcile.Snapshot) (pods analysis.Pods, err error) {
	rollout := snap.Release.Rollout
	var errCanary, errStable error
	pods.Canary, errCanary = portsOf(rollout.New)
	pods.Stable, errStable = portsOf(rollout.Stable)
	if err := cmp.Or(errCanary, errStable); err != nil || len(snap.Release.Network.Services) == 0 {
		return pods, err
	}
	object, err := snap.View.Get(ctx, kube.Services.Ref(snap.Ref.Namespace, network.MainService(snap)))
	if object == nil || err != nil {
		return pods, err
	}
	var service corev1.Service
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service); err != nil {
		return pods, fmt.Errorf("read the ports of Service/%s: %w", object.GetName(), err)
	}
	for _, port := range service.Spec.Ports {
		if cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			pods.Served = append(pods.Served, analysis.Port{Name: port.Name, Target: port.TargetPort.String()})
		}
	}
	return pods, nil
}

func portsOf(template workload.Template) (set analysis.PodSet, err error) {
	var pod corev1.PodTemplateSpec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(template, &pod); err != nil {
		return set, fmt.Errorf("read the ports of a pod template: %w", err)
	}
	set.HostNetwork = pod.Spec.HostNetwork
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, port := range container.Ports {
			if cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
				set.Ports = append(set.Ports, analysis.Port{Name: port.Name, Target: strconv.Itoa(int(port.ContainerPort))})
			}
		}
	}
	return set, nil
}

// withPods adds the release's pods to their ports.
func withPods(pods analysis.Pods, snap *reconcile.Snapshot) analysis.Pods {
	pods.Canary.Count, pods.Canary.Ready = len(snap.New), snap.New.Ready().Names()
	pods.Stable.Count, pods.Stable.Ready = len(snap.Stable), snap.Stable.Ready().Names()
	return pods
}
