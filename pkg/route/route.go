// Package route shifts traffic between a Service and its canary copy by editing routing objects.
// It does no I/O: callers read the object, pass it in, and write back what they get.
package route

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Split names a Service and its canary copy.
type Split struct{ Namespace, Stable, Canary string }

// Provider edits and reads one kind of routing object. No method changes its argument.
type Provider interface {
	// Serves reports whether the route names the Service as a backend, at any weight.
	Serves(obj *unstructured.Unstructured, namespace, service string) bool
	// Apply returns a copy with the earlier edit for s removed and t added. Where t already holds, the copy
	// equals obj. A zero Traffic only removes, and then never fails for what the owner did to the route.
	Apply(obj *unstructured.Unstructured, s Split, t Traffic) (*unstructured.Unstructured, error)
	// Read gives the traffic that the spec sends to s.Canary. Where rules differ, it gives the highest weight.
	Read(obj *unstructured.Unstructured, s Split) Traffic
	// Uptake reports how far the gateways are in taking this generation of the route.
	Uptake(obj *unstructured.Unstructured) Uptake
}

// cautious is a Provider that has caveats. See Kind.Caveats.
type cautious interface {
	caveats(obj *unstructured.Unstructured, t Traffic) []string
}

// Uptake holds the reasons to keep waiting after a route was written. The zero value means none.
type Uptake struct {
	// Unseen is set while a parent that has a status entry reports an older generation.
	// It is all that matters when taking traffic off.
	Unseen string
	// Pending is set until every parent in the spec has accepted all of this generation.
	Pending string
	// Refused is true if a parent has seen this generation and turned it down. Pending says why.
	Refused bool
}
