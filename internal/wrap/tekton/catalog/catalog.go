// Package catalog makes the Tasks, StepActions, Pipelines and sample runs in tasks/, with Tekton's own types. Only the
// generator and tests may import it.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/internal/wrap"
	"github.com/canary-step/canary-step/internal/wrap/tekton"
)

const root = "tasks"

type object interface {
	runtime.Object
	metav1.Object
	apis.Validatable
	apis.Defaultable
}

type entry struct {
	path   string
	object object
}

// Files returns everything in tasks/.
func Files() ([]wrap.File, error) {
	var installed, samples []entry
	for _, c := range wrap.Commands() {
		name := tekton.Name(c.Name)
		installed = append(installed, entry{place("task", name), task(c)}, entry{place("stepaction", name), stepAction(c)})
	}
	for _, r := range recipes() {
		pipeline, err := r.pipeline()
		if err != nil {
			return nil, err
		}
		installed = append(installed, entry{place("pipeline", r.Name), pipeline})
		samples = append(samples, entry{path.Join("pipeline", r.Name, "samples", "run.yaml"), r.sample()})
	}

	var resources []string
	for _, e := range installed {
		resources = append(resources, e.path)
	}
	files := []wrap.File{wrap.Kustomization(root, resources...)}
	for _, e := range append(installed, samples...) {
		text, err := encode(e.object)
		if err != nil {
			return nil, fmt.Errorf("make %s: %w", e.path, err)
		}
		files = append(files, wrap.File{Path: path.Join(root, e.path), Content: append([]byte("# "+wrap.Generated+"\n"), text...)})
	}
	return files, nil
}

// place follows the layout that Artifact Hub reads.
func place(kind, name string) string { return path.Join(kind, name, name+".yaml") }

func metadata(name, title string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:   name,
		Labels: map[string]string{"app.kubernetes.io/part-of": "canary-step"},
		Annotations: map[string]string{
			"tekton.dev/displayName": title, "tekton.dev/categories": "Deployment", "tekton.dev/tags": "canary,deploy,kubernetes",
			"tekton.dev/pipelines.minVersion": "1.0.0", "tekton.dev/platforms": "linux/amd64,linux/arm64",
		},
	}
}

// encode refuses what Tekton's webhook would, and leaves out the empty fields that the types cannot omit.
func encode(o object) ([]byte, error) {
	admitted, ctx := o.DeepCopyObject().(object), context.Background()
	admitted.SetName(cmp.Or(o.GetName(), o.GetGenerateName()+"abcde"))
	admitted.SetDefaults(ctx)
	if err := admitted.Validate(ctx); err != nil {
		return nil, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return nil, err
	}
	unstructured.RemoveNestedField(fields, "status")
	prune(fields)
	return yaml.Marshal(fields)
}

func prune(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			prune(item)
		}
	case map[string]any:
		for key, child := range node {
			prune(child)
			if fields, ok := child.(map[string]any); ok && len(fields) == 0 {
				delete(node, key)
			}
		}
	}
}
