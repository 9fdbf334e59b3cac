package argo

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/plan/importer/translate"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

type object = map[string]any

// deployment returns what takes the place of a Rollout with its own template, and nil for any other.
func deployment(r *translate.Reader, doc, strategy, ofStable yamldoc.Doc) object {
	spec := doc.Get("spec")
	if spec.Get("workloadRef").Given() {
		return nil
	}
	r.Need(spec, "selector")
	r.Need(r.Need(r.Need(spec, "template"), "spec"), "containers")
	own := pick(r, spec, "replicas selector template minReadySeconds revisionHistoryLimit progressDeadlineSeconds")
	metadata := pick(r, doc.Get("metadata"), "name namespace labels annotations")
	if r.Err != nil {
		return nil
	}
	annotations, _ := metadata["annotations"].(object)
	maps.DeleteFunc(annotations, func(key string, _ any) bool {
		return isSubscription(key) || key == "notified.notifications."+group || strings.HasPrefix(key, "rollout."+group+"/") ||
			key == "kubectl.kubernetes.io/last-applied-configuration" || key == "argocd."+group+"/tracking-id"
	})
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	unstructured.RemoveNestedField(own, "template", "metadata", "creationTimestamp")
	for _, field := range []string{"labels", "annotations"} {
		for key, value := range r.Strings(ofStable.Get(field)) {
			if unstructured.SetNestedField(own, value, "template", "metadata", field, key) != nil {
				r.Failf(spec.Get("template"), "the template's %s are not a mapping\nWrite \"name: value\" lines.", field)
			}
		}
	}
	rolling := pick(r, strategy, "maxSurge maxUnavailable")
	if _, given := rolling["maxUnavailable"]; !given && spec.Get("strategy").Get("blueGreen").Given() {
		rolling["maxUnavailable"] = 0
	}
	if len(rolling) > 0 {
		own["strategy"] = object{"type": "RollingUpdate", "rollingUpdate": rolling}
	}
	return object{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": own}
}

// pick returns those of the keys in a list with spaces that are given, as kubectl reads them.
func pick(r *translate.Reader, doc yamldoc.Doc, keys string) object {
	fields := object{}
	for key := range strings.FieldsSeq(keys) {
		if value, err := doc.Get(key).Value(); r.Check(err) && value != nil {
			fields[key] = value
		}
	}
	return fields
}
