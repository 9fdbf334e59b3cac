package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
)

// destinationRule lets DestinationRules be listed and named like routes. They carry no traffic: Subsets edits them.
type destinationRule struct{}

func (destinationRule) Serves(*unstructured.Unstructured, string, string) bool { return false }
func (destinationRule) Read(*unstructured.Unstructured, Split) Traffic         { return Traffic{} }
func (destinationRule) Uptake(*unstructured.Unstructured) Uptake               { return Uptake{} }

func (destinationRule) Apply(obj *unstructured.Unstructured, _ Split, t Traffic) (*unstructured.Unstructured, error) {
	if !t.IsZero() {
		return nil, fault.Invalid.Errorf("Istio DestinationRule %s routes no traffic; name its VirtualService with --route too", obj.GetName())
	}
	return obj.DeepCopy(), nil
}

// Subsets reads and edits the DestinationRules that tell a Service's stable pods from its new ones. No method changes
// its argument, and those that take an edit out fail only for a marker of a newer format.
type Subsets struct {
	Split
	Dialect Dialect
	// Used are the subsets that the routes send traffic to. The empty name is the Service as a whole.
	Used []string
	// Label is the pod label that holds the revision.
	Label string
}

// subsetsUndo names the subsets that we changed.
type subsetsUndo struct {
	Label  string   `json:"label"`
	Pinned []string `json:"pinned,omitempty"`
	Added  []string `json:"added,omitempty"`
	// Empty are those that had labels with nothing in them. The empty name stands for the list of subsets itself.
	Empty []string `json:"empty,omitempty"`
}

func subsetName(subset object) string { return stringOr(subset, "name", "") }

func subsetNamed(subsets []object, name string) int {
	return slices.IndexFunc(subsets, func(subset object) bool { return subsetName(subset) == name })
}

func (s Subsets) uses(name string) bool { return slices.Contains(s.Used, name) }

// Pin narrows the used subsets to a revision.
func (s Subsets) Pin(obj *unstructured.Unstructured, revision string) (*unstructured.Unstructured, error) {
	return s.edit(obj, func(subsets []object, undo *subsetsUndo) ([]object, error) {
		s.unpin(subsets, undo)
		for _, subset := range subsets {
			if name := subsetName(subset); s.uses(name) {
				if labels := child(subset, "labels"); labels != nil && len(labels) == 0 {
					undo.Empty = append(undo.Empty, name)
				}
				addLabels(subset, map[string]string{s.Label: revision})
				undo.Pinned = append(undo.Pinned, name)
			}
		}
		return subsets, nil
	})
}

// Unpin is the reverse of Pin.
func (s Subsets) Unpin(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return s.edit(obj, func(subsets []object, undo *subsetsUndo) ([]object, error) {
		s.unpin(subsets, undo)
		return subsets, nil
	})
}

// unpin goes by the routes as well as the marker, since a pin that outlived its pods would select nothing.
func (s Subsets) unpin(subsets []object, undo *subsetsUndo) {
	for _, subset := range subsets {
		name, labels := subsetName(subset), child(subset, "labels")
		if _, pinned := labels[undo.Label]; !pinned || !slices.Contains(undo.Pinned, name) && !s.uses(name) {
			continue
		}
		if delete(labels, undo.Label); len(labels) == 0 && !slices.Contains(undo.Empty, name) {
			delete(subset, "labels")
		}
	}
	undo.Pinned, undo.Empty = nil, slices.DeleteFunc(undo.Empty, func(name string) bool { return name != "" })
}

// AddCanaries gives each used subset a copy with more labels. A copy stays where it is, and a new one goes last.
func (s Subsets) AddCanaries(obj *unstructured.Unstructured, labels map[string]string) (*unstructured.Unstructured, error) {
	return s.edit(obj, func(subsets []object, undo *subsetsUndo) ([]object, error) {
		for _, used := range s.Used {
			canary, name := object{}, s.Dialect.canarySubset(used)
			if i := subsetNamed(subsets, used); i >= 0 {
				canary = clone(subsets[i])
			} else if used != "" {
				continue // Another DestinationRule of the host has it.
			}
			canary["name"] = name
			addLabels(canary, labels)
			if i := subsetNamed(subsets, name); i < 0 {
				subsets = append(subsets, canary)
			} else if s.isCanary(subsets[i], undo) {
				subsets[i] = canary
			} else {
				return nil, fmt.Errorf("subset %s exists and is not ours, and the canary needs that name; rename it", name)
			}
			if !slices.Contains(undo.Added, name) {
				undo.Added = append(undo.Added, name)
			}
		}
		return subsets, nil
	})
}

// RemoveCanaries is the reverse of AddCanaries.
func (s Subsets) RemoveCanaries(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return s.edit(obj, func(subsets []object, undo *subsetsUndo) ([]object, error) {
		subsets = slices.DeleteFunc(subsets, func(subset object) bool { return s.isCanary(subset, undo) })
		undo.Added = nil
		return subsets, nil
	})
}

// isCanary knows our subsets from the marker or, should that be lost, by their name and the revision label.
func (s Subsets) isCanary(subset object, undo *subsetsUndo) bool {
	name := subsetName(subset)
	return slices.Contains(undo.Added, name) || s.Dialect != "" && s.Dialect.isCanarySubset(name) && child(subset, "labels")[undo.Label] != nil
}

func addLabels(subset object, more map[string]string) {
	labels := object{}
	maps.Copy(labels, child(subset, "labels"))
	for key, value := range more {
		labels[key] = value
	}
	subset["labels"] = labels
}

func (s Subsets) edit(obj *unstructured.Unstructured, change func([]object, *subsetsUndo) ([]object, error)) (*unstructured.Unstructured, error) {
	fail := func(err error) (*unstructured.Unstructured, error) {
		return nil, fault.Invalid.Errorf("edit Istio DestinationRule %s/%s: %w", obj.GetNamespace(), obj.GetName(), err)
	}
	out, key := obj.DeepCopy(), markerKey(obj, s.Split)
	m, err := readMarker[subsetsUndo](obj, key)
	if err != nil {
		return fail(err)
	}
	spec := child(out.Object, "spec")
	before := children(spec, "subsets")
	if m == nil {
		m = newMarker(s.Split, Traffic{}, subsetsUndo{})
		if spec["subsets"] != nil && len(before) == 0 {
			m.Undo.Empty = []string{""}
		}
	}
	m.Undo.Label = cmp.Or(m.Undo.Label, s.Label)
	subsets, err := change(before, &m.Undo)
	switch {
	case err != nil:
		return fail(err)
	case spec == nil:
		return out, nil
	case len(subsets) > 0 || slices.Contains(m.Undo.Empty, ""):
		setChildren(spec, "subsets", subsets)
	default:
		delete(spec, "subsets")
	}
	if len(m.Undo.Pinned)+len(m.Undo.Added) == 0 {
		m = nil
	}
	writeMarker(out, key, m)
	return out, nil
}
