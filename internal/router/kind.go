package router

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
)

// DefaultSettle suits gateways that report when they have seen a change.
const DefaultSettle = 3 * time.Second

// Kind is a kind of routing object.
type Kind struct {
	Name string
	// Short is kubectl's short name for it, if it has one.
	Short    string
	Resource schema.GroupVersionResource
	// Older are the other versions that the Editor can edit, newest first.
	Older []string
	// Writes are the verbs that a release needs on it, besides reading.
	Writes []string
	// Optional is true if a Role may leave the kind out, and a release then goes on with a warning.
	Optional bool
	// ByName is true if a route takes part only when --route names it, and a script then has it as it would a custom kind.
	// Pipelines from before the kind was built in rely on both.
	ByName bool
	// Settle is the default wait between taking traffic off pods and removing them.
	Settle time.Duration
	// Streams is true if the route forwards connections, and so can be split by weight alone.
	Streams bool
	// Copy is set if the route itself is never edited. It returns the plain copy that leads to the canary. Apply then
	// returns that object with the traffic, or nil for none, and Read takes it.
	Copy func(*unstructured.Unstructured, Split) (*unstructured.Unstructured, error)

	// Editor is that of the empty dialect. It is nil for a kind that only a script can edit.
	Editor
	Dialects map[Dialect]Editor
	Router   Router
}

// Dialect is one of several ways to edit a kind. It is kept in the release record.
type Dialect string

// Script is the dialect of a route that a user's script edits.
const Script Dialect = "script"

// Type is the kind as the client knows it.
func (k Kind) Type() kube.Type { return kube.Type{GroupVersionResource: k.Resource, Kind: k.Name} }

// Need is the permission that it takes to move a route of the kind.
func (k Kind) Need() kube.Need { return kube.Read(k.Type(), k.Writes...) }

// Versions are those that the Editor can edit, newest first.
func (k Kind) Versions() []string { return append([]string{k.Resource.Version}, k.Older...) }

// Is reports whether name is the kind as kubectl spells it: singular, plural or short, in any case, with an optional
// [.VERSION].GROUP.
func (k Kind) Is(name string) bool {
	word, group, qualified := strings.Cut(strings.ToLower(name), ".")
	r := k.Resource
	versioned := func(version string) bool { return group == version+"."+r.Group }
	return (word == strings.ToLower(k.Name) || word == r.Resource || word == k.Short && word != "") &&
		(!qualified || group == r.Group || slices.ContainsFunc(k.Versions(), versioned))
}

// WithDialect returns the kind with the Editor of a dialect. The empty dialect is the kind's own.
func (k Kind) WithDialect(dialect Dialect) (Kind, error) {
	if editor := k.Dialects[dialect]; editor != nil {
		k.Editor = editor
		if own, ok := editor.(Rerouter); ok {
			k.Router, k.Copy = own.Router(), nil
		}
	} else if dialect != "" {
		return Kind{}, fault.Invalid.Errorf("%s has no dialect %q\nSee docs/routes.md.", k.Name, dialect)
	}
	return k, nil
}

// Caveats say where traffic that Apply accepts may not do what it seems to.
func (k Kind) Caveats(obj *unstructured.Unstructured, t Traffic) []string {
	if editor, ok := k.Editor.(Cautious); ok {
		return editor.Caveats(obj, t)
	}
	return nil
}

// Pace is that of a Pacer, or else the kind's.
func (k Kind) Pace(obj *unstructured.Unstructured) Pace {
	if pacer, ok := k.Router.(Pacer); ok {
		return pacer.Pace(k, obj)
	}
	return Pace{Settle: k.Settle}
}

// Standing is that of a Reporter. Of any other kind, all is well.
func (k Kind) Standing(obj *unstructured.Unstructured) Standing {
	if reporter, ok := k.Router.(Reporter); ok {
		return reporter.Standing(obj)
	}
	return Standing{}
}

// Introduce is that of an Introducer. A route of any other kind comes back as it is.
func (k Kind) Introduce(obj *unstructured.Unstructured, s Split) *unstructured.Unstructured {
	if introducer, ok := k.Router.(Introducer); ok {
		return introducer.Introduce(k, obj, s)
	}
	return obj.DeepCopy()
}
