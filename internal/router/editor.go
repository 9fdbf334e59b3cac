package router

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Editor edits and reads one kind of routing object, without I/O. No method changes its argument.
type Editor interface {
	// Serves reports whether the route names the Service as a backend, at any weight.
	Serves(obj *unstructured.Unstructured, namespace, service string) bool
	// Apply returns a copy with the earlier edit for s removed and t added. Where t already holds, the copy
	// equals obj. A zero Traffic only removes, and then never fails for what the owner did to the route.
	Apply(obj *unstructured.Unstructured, s Split, t Traffic) (*unstructured.Unstructured, error)
	// Read gives the traffic that the spec sends to s.Canary. Where rules differ, it gives the highest weight.
	Read(obj *unstructured.Unstructured, s Split) Traffic
	// Status reports how far the gateways are in taking this generation of the route.
	Status(obj *unstructured.Unstructured) Status
}

// Cautious is an Editor that has caveats. See Kind.Caveats.
type Cautious interface {
	Caveats(obj *unstructured.Unstructured, t Traffic) []string
}

// Rerouter is the Editor of a dialect that edits the route itself, although the kind's others make a Copy.
type Rerouter interface {
	Router() Router
}
