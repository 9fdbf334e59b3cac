package workload

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/kube"
)

// hold is the fields with which one kind is held.
type hold []field

// take returns the edit that sets fields, and remembers what they were.
func take(settings ...setting) func(*kube.Object) {
	return func(obj *kube.Object) {
		for _, s := range settings {
			owners, _, _ := s.field.values(obj)
			s.field.put(obj, s.value)
			kube.SetLabel(obj, s.field.label(), owners+"_"+encode(s.value))
		}
	}
}

// restore gives the fields back to the owner.
func (h hold) restore(obj *kube.Object) {
	for _, f := range h {
		if owners, _, held := f.values(obj); held {
			if owners != f.live(obj) {
				f.put(obj, decode(owners))
			}
			kube.SetLabel(obj, f.label(), "")
		}
	}
}

// state reports whether we have set any of the fields, and names one that someone has changed since.
func (h hold) state(obj *kube.Object) (taken bool, changed field) {
	for _, f := range h {
		if _, ours, held := f.values(obj); held {
			if taken = true; f.live(obj) != ours {
				changed = f
			}
		}
	}
	return taken, changed
}

// applied says which tool applies one of the fields itself, and so would lift the hold.
func (h hold) applied(obj *kube.Object) (obstacle string) {
	has := func(data []byte, prefix string, f field) bool {
		var fields map[string]any
		if json.Unmarshal(data, &fields) != nil {
			return false
		}
		path := f.path()
		for i := range path {
			path[i] = prefix + path[i]
		}
		_, found, _ := unstructured.NestedFieldNoCopy(fields, path...)
		return found
	}
	for _, f := range h {
		if owners, _, _ := f.values(obj); decode(owners) != nil && f == byLabel {
			continue // Applying it again can only close the hold.
		}
		tool := ""
		if has([]byte(obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), "", f) {
			tool = "kubectl apply"
		}
		for _, entry := range obj.GetManagedFields() {
			if entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil {
				if data, err := entry.FieldsV1.MarshalJSON(); err == nil && has(data, "f:", f) {
					tool = entry.Manager
				}
			}
		}
		if tool != "" {
			return fmt.Sprintf("%s applies spec.%s, which is how we hold it; take that field out of the manifest", tool, f)
		}
	}
	return ""
}
