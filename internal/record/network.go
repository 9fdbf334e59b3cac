package record

import (
	"cmp"
	"slices"
	"time"

	"github.com/canary-step/canary-step/pkg/route"
)

// Network is the Services and routes that a release moves.
type Network struct {
	Services []string `json:"services,omitempty"`
	Routes   []Route  `json:"routes,omitempty"`
	// Subsets are the DestinationRules that tell the stable pods from the new ones, in place of the Services.
	Subsets []Route `json:"subsets,omitempty"`
	// PinLabel, if set, is the label by which they select the stable pods, in place of the revision.
	PinLabel string `json:"pinLabel,omitempty"`
}

// Union returns the network with whatever only other has.
func (n Network) Union(other Network) Network {
	return Network{
		Services: union(n.Services, other.Services, func(a, b string) bool { return a == b }),
		Routes:   union(n.Routes, other.Routes, Route.Same),
		Subsets:  union(n.Subsets, other.Subsets, Route.Same),
		PinLabel: cmp.Or(n.PinLabel, other.PinLabel),
	}
}

// needsNewestFormat reports whether a route may have an edit that a binary which knows format 1 alone would leave behind.
func (n Network) needsNewestFormat() bool {
	return slices.ContainsFunc(n.Routes, func(r Route) bool {
		return r.Sent != nil && (r.Sent.Sticky != nil || r.Sent.KeepMatch) || r.Dialect == route.AWS || r.Kind == "IngressRoute" && r.Dialect == ""
	})
}

func union[T any](all, more []T, same func(a, b T) bool) []T {
	for _, item := range more {
		if !slices.ContainsFunc(all, func(had T) bool { return same(item, had) }) {
			all = append(all, item)
		}
	}
	return all
}

// Route names a route.
type Route struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// APIVersion and Resource say how the cluster serves it. Without them, it is a built-in kind's newest version.
	APIVersion string        `json:"apiVersion,omitempty"`
	Resource   string        `json:"resource,omitempty"`
	Dialect    route.Dialect `json:"dialect,omitempty"`
	// Settle is the default wait of what serves the route, where that is longer than its kind's.
	Settle time.Duration `json:"settle,omitzero"`
	// Sent has every match that the route was given, its last mirror, and whether it was ever sticky or had a
	// weight beside a match, in case its marker is lost. omitzero would drop one that is only sticky, by its IsZero.
	Sent *route.Traffic `json:"sent,omitempty"`
}

// Remember adds to Sent, for a route whose own rules we edit.
func (r *Route) Remember(t route.Traffic) {
	if len(t.Matches) == 0 && t.Mirror == 0 && t.Sticky == nil || r.Kind == "Ingress" || r.Dialect == route.Script {
		return
	}
	sent := *cmp.Or(r.Sent, &route.Traffic{})
	sent.Mirror, sent.KeepMatch = cmp.Or(t.Mirror, sent.Mirror), sent.KeepMatch || t.Combines()
	sent.Matches = union(slices.Clone(sent.Matches), t.Matches, slices.Equal)
	if t.Sticky != nil {
		sent.Sticky = &route.Sticky{}
	}
	r.Sent = &sent
}

func (r Route) String() string { return r.Kind + "/" + r.Name }

// Same reports whether both name one object.
func (r Route) Same(other Route) bool {
	return r.Kind == other.Kind && r.Namespace == other.Namespace && r.Name == other.Name
}
