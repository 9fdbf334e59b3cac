// Package kube reads, watches and writes Kubernetes objects for one step.
package kube

import (
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is the form in which we edit other people's objects, so that fields we do not know survive.
type Object = unstructured.Unstructured

// Type is a kind and the resource that serves it. Types are fixed here or in the record, which spares steps API discovery.
type Type struct {
	schema.GroupVersionResource
	Kind string
}

// NewType returns a Type.
func NewType(group, version, resource, kind string) Type {
	return Type{schema.GroupVersionResource{Group: group, Version: version, Resource: resource}, kind}
}

// The built-in types that steps use.
var (
	ConfigMaps          = NewType("", "v1", "configmaps", "ConfigMap")
	Secrets             = NewType("", "v1", "secrets", "Secret")
	Events              = NewType("", "v1", "events", "Event")
	Pods                = NewType("", "v1", "pods", "Pod")
	PodLogs             = NewType("", "v1", "pods/log", "Pod")
	Evictions           = NewType("", "v1", "pods/eviction", "Eviction")
	ControllerRevisions = NewType("apps", "v1", "controllerrevisions", "ControllerRevision")
	Services            = NewType("", "v1", "services", "Service")
	Deployments         = NewType("apps", "v1", "deployments", "Deployment")
	ReplicaSets         = NewType("apps", "v1", "replicasets", "ReplicaSet")
	EndpointSlices      = NewType("discovery.k8s.io", "v1", "endpointslices", "EndpointSlice")
	Autoscalers         = NewType("autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler")
)

// Ref names one object of this type.
func (t Type) Ref(namespace, name string) Ref { return Ref{t, namespace, name} }

// New returns an empty object of this type.
func (t Type) New(namespace, name string) *Object {
	obj := &Object{}
	obj.SetGroupVersionKind(t.GroupVersion().WithKind(t.Kind))
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func (t Type) path(namespace string) string {
	root := path.Join("/apis", t.Group, t.Version)
	if t.Group == "" {
		root = "/api/" + t.Version
	}
	if namespace != "" {
		root += "/namespaces/" + namespace
	}
	return root + "/" + t.Resource
}

// Ref names an object.
type Ref struct {
	Type      Type
	Namespace string
	Name      string
}

func (r Ref) String() string { return r.Type.Kind + "/" + r.Name }

// Query selects objects of one type by label. An empty namespace means all.
type Query struct {
	Type      Type
	Namespace string
	Selector  string
}

// As gives a typed copy of an object, for reading.
func As[T any](obj *Object) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed); err != nil {
		return nil, fmt.Errorf("read %s/%s: %w", obj.GetKind(), obj.GetName(), err)
	}
	return typed, nil
}

// Fields turns a pointer to an API struct into the form that an Object holds.
func Fields(typed any) map[string]any {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		panic(err) // API structs always convert.
	}
	return fields
}

// Set puts a JSON value at a path, making maps on the way. A nil value removes the field.
func Set(obj *Object, value any, fields ...string) {
	if value == nil {
		unstructured.RemoveNestedField(obj.Object, fields...)
		return
	}
	at := obj.Object
	for _, field := range fields[:len(fields)-1] {
		next, ok := at[field].(map[string]any)
		if !ok {
			next = map[string]any{}
			at[field] = next
		}
		at = next
	}
	at[fields[len(fields)-1]] = runtime.DeepCopyJSONValue(value)
}

// SetLabel sets a label, or removes it when value is empty.
func SetLabel(obj *Object, key, value string) { obj.SetLabels(with(obj.GetLabels(), key, value)) }

// SetAnnotation sets an annotation, or removes it when value is empty.
func SetAnnotation(obj *Object, key, value string) {
	obj.SetAnnotations(with(obj.GetAnnotations(), key, value))
}

func with(pairs map[string]string, key, value string) map[string]string {
	if pairs == nil {
		pairs = map[string]string{}
	}
	if pairs[key] = value; value == "" {
		delete(pairs, key)
	}
	if len(pairs) == 0 {
		return nil
	}
	return pairs
}
