package pod

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/yamldoc"
	"github.com/canary-step/canary-step/pkg/steps"
	"github.com/canary-step/canary-step/pkg/workload"
)

// StagedLabel is on the twins that Kustomize makes of a Deployment and its configuration, and names that Deployment. It is
// also in the twin's selector and pod template, and the name of a scheduling gate there.
const StagedLabel = names.Prefix + "staged"

// Suffix sets the name of a twin apart. Kustomize may add a hash or a suffix of the user's after it.
func Suffix(deployment string) string { return "-next-" + names.Digest(deployment)[:6] }

// Staged returns the manifest that the owner will apply, from its twins in the cluster. Kustomize cannot put its output in a
// file for a pod, but it can build the same directory once more under other names.
func Staged(ctx context.Context, opts steps.Options) ([]map[string]any, error) {
	deployment, view, err := open(ctx, opts)
	if err != nil {
		return nil, err
	}
	name := deployment.Name
	query := kube.Query{Type: kube.Deployments, Namespace: opts.Namespace, Selector: StagedLabel + "=" + names.Label(name)}
	twins, err := kube.List[kube.Object](ctx, view, query)
	if err != nil {
		return nil, err
	}
	return unstage(name, twins, func(ref kube.Ref) (*kube.Object, error) {
		twin, err := view.Get(ctx, ref)
		if ref.Type == kube.Secrets && (fault.Of(err) == fault.Invalid || err == nil && twin == nil) {
			return nil, fault.Invalid.Errorf("the hook cannot read the pods' Secret %s\nRender the hooks again with --with-secrets.", strings.ReplaceAll(ref.Name, Suffix(name), ""))
		}
		return twin, err
	})
}

// unstage follows the pod template's references: those that Kustomize has renamed are to objects of the same build.
func unstage(name string, twins []*kube.Object, get func(kube.Ref) (*kube.Object, error)) ([]map[string]any, error) {
	suffix := Suffix(name)
	i := slices.IndexFunc(twins, func(twin *kube.Object) bool { return strings.ReplaceAll(twin.GetName(), suffix, "") == name })
	if i < 0 {
		return nil, fault.Invalid.Errorf("the Kustomization has no Deployment %s\nName it in the plan as it is in the cluster, and render the hooks again.", name)
	}
	manifest := []map[string]any{unstageDeployment(twins[i], name)}
	template, _, _ := unstructured.NestedMap(twins[i].Object, "spec", "template")
	for _, ref := range workload.Template(template).ConfigsAndPullSecrets(twins[i].GetNamespace()) {
		if !strings.Contains(ref.Name, suffix) {
			continue
		}
		twin, err := get(ref)
		if err != nil {
			return nil, err
		} else if twin == nil {
			return nil, fault.Temporary.Errorf("%s is not there yet", ref)
		}
		config := ref.Type.New(ref.Namespace, strings.ReplaceAll(ref.Name, suffix, ""))
		for _, field := range []string{"data", "binaryData", "type", "immutable"} {
			kube.Set(config, twin.Object[field], field)
		}
		manifest = append(manifest, config.Object)
	}
	return manifest, nil
}

func unstageDeployment(twin *kube.Object, name string) map[string]any {
	deployment := kube.Deployments.New(twin.GetNamespace(), name)
	kube.Set(deployment, without(twin.Object["spec"], Suffix(name)), "spec")
	gates, _, _ := unstructured.NestedSlice(deployment.Object, "spec", "template", "spec", "schedulingGates")
	for _, field := range [][]string{
		{"spec", "replicas"},
		{"spec", "paused"},
		{"spec", "selector", "matchLabels", StagedLabel},
		{"spec", "template", "metadata", "labels", StagedLabel},
		{"spec", "template", "metadata", "creationTimestamp"},
		{"spec", "template", "spec", "schedulingGates"},
	} {
		kube.Set(deployment, nil, field...)
	}
	gates = slices.DeleteFunc(gates, func(gate any) bool {
		fields, _ := gate.(map[string]any)
		return fields["name"] == StagedLabel
	})
	if len(gates) > 0 {
		kube.Set(deployment, gates, "spec", "template", "spec", "schedulingGates")
	}
	return deployment.Object
}

// without takes a text out of every string, since Kustomize's replacements can copy a name anywhere.
func without(value any, text string) any {
	return yamldoc.MapText(value, func(s string) string { return strings.ReplaceAll(s, text, "") })
}
