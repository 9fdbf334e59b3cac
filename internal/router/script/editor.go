package script

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

const (
	// scriptLimit leaves room in the release record.
	scriptLimit = 64 << 10
	// scriptMarkerLimit is half of what Kubernetes allows for all annotations of an object.
	scriptMarkerLimit = 128 << 10
)

// Scripted returns the kind with an Editor that runs a Lua script. Without a source, it can only read and remove edits.
func Scripted(k router.Kind, source string) (router.Kind, error) {
	if len(source) > scriptLimit {
		return router.Kind{}, fault.Invalid.Errorf("the script has %d bytes, and the release record takes %d\nShorten it.", len(source), scriptLimit)
	}
	if k.ByName {
		k = Custom(k.Name, k.Resource) // The script may know ways to the Service that the Editor does not.
	}
	reporter, _ := k.Router.(router.Reporter)
	k.Editor = scripted{source: source, builtIn: k.Editor, copyOf: k.Copy, reporter: reporter}
	return k, nil
}

// scripted runs a script with the inputs and outputs of Kruise Rollouts.
type scripted struct {
	source  string
	builtIn router.Editor // Nil for a custom kind.
	// copyOf is the kind's Copy. The script then edits that, and not the route.
	copyOf   func(*unstructured.Unstructured, router.Split) (*unstructured.Unstructured, error)
	reporter router.Reporter
}

// scriptUndo holds the parts of an object that a script changed, before and after. They stay text so that large
// integers stay exact.
type scriptUndo struct {
	Weight int             `json:"weight,omitempty"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
}

// Serves cannot tell for a custom kind, which the user must have named.
func (p scripted) Serves(obj *unstructured.Unstructured, namespace, service string) bool {
	return p.builtIn == nil || p.builtIn.Serves(obj, namespace, service)
}

func (p scripted) Status(obj *unstructured.Unstructured) router.Status {
	if p.builtIn == nil {
		return router.Status{}
	}
	return p.builtIn.Status(obj)
}

func (scripted) Read(obj *unstructured.Unstructured, s router.Split) router.Traffic {
	_, traffic, _ := withoutScript(obj, s)
	return traffic
}

func (p scripted) Apply(obj *unstructured.Unstructured, s router.Split, t router.Traffic) (_ *unstructured.Unstructured, err error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	name := obj.GetKind() + "/" + obj.GetName()
	if p.copyOf != nil {
		if t.IsZero() {
			return nil, nil
		}
		if obj, err = p.copyOf(obj, s); err != nil {
			return nil, err
		}
	}
	before, held, err := withoutScript(obj, s)
	if err != nil {
		return nil, err
	}
	key := edit.MarkerKey(obj, s)
	if t.IsZero() {
		return withData(obj, before, key, nil), nil
	}
	after, err := scriptCall{p, name, before, s}.checked(t)
	if err != nil {
		return nil, err
	}
	// The server may have filled in defaults, and another release may have put its rules before ours.
	if live := scriptData(obj); held.Equal(t) && (includes(live, after) || len(edit.OtherMarkers[any](obj, key)) > 0) {
		if _, intact := undoScript(before, after, live, s.Canary); intact {
			return obj.DeepCopy(), nil
		}
	}
	was, now := differing(before, after)
	m := edit.NewMarker(s, t, scriptUndo{t.Weight, []byte(edit.Encode(was)), []byte(edit.Encode(now))})
	if p.reporter != nil {
		m.Faults = p.reporter.PriorFaults(obj, s)
	}
	if size := len(edit.Encode(m)); size > scriptMarkerLimit {
		return nil, fault.Invalid.Errorf("undoing the script's change to %s takes an annotation of %d bytes, and the limit is %d\n"+
			"Move some rules to another object.", name, size, scriptMarkerLimit)
	}
	return withData(obj, after, key, m), nil
}

// withoutScript returns the object's data with the script's change undone, and the traffic if all of that change was there.
func withoutScript(obj *unstructured.Unstructured, s router.Split) (object, router.Traffic, error) {
	live := scriptData(obj)
	m, err := edit.ReadMarker[scriptUndo](obj, edit.MarkerKey(obj, s))
	if m == nil {
		return live, router.Traffic{}, err
	}
	before, after := edit.DecodeObject(m.Undo.Before), edit.DecodeObject(m.Undo.After)
	if before == nil || after == nil {
		return live, router.Traffic{}, nil
	}
	data, intact := undoScript(before, after, live, s.Canary)
	if !intact {
		return data, router.Traffic{}, nil
	}
	return data, router.Traffic{Weight: m.Undo.Weight, Matches: m.Matches}, nil
}
