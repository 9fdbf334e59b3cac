package workload

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
)

// heldPrefix starts the label that goes with each field that we set to hold a workload. Its value is "<the owner's
// value>_<ours>", so the write that holds a workload also says how to let it go, and shows whether anyone has meddled.
const heldPrefix = names.Prefix + "held."

// field is a path below spec, with dots.
type field string

// setting is a value for a field: a bool, an int64, a word, a percentage, an empty map, or nil for none.
type setting struct {
	field field
	value any
}

func (f field) path() []string { return strings.Split("spec."+string(f), ".") }

func (f field) label() string { return heldPrefix + string(f[strings.LastIndex(string(f), ".")+1:]) }

func (f field) live(obj *kube.Object) string {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, f.path()...)
	return encode(value)
}

// put sets the field. Removing it also removes the maps that it leaves empty.
func (f field) put(obj *kube.Object, value any) {
	path := f.path()
	kube.Set(obj, value, path...)
	for path = path[:len(path)-1]; value == nil && len(path) > 1; path = path[:len(path)-1] {
		if parent, found, _ := unstructured.NestedMap(obj.Object, path...); found && len(parent) == 0 {
			kube.Set(obj, nil, path...)
		}
	}
}

func encode(value any) string {
	switch value.(type) {
	case nil:
		return "none"
	case map[string]any:
		return "empty"
	}
	return strings.ReplaceAll(fmt.Sprint(value), "%", "pct")
}

func decode(text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	switch text {
	case "none":
		return nil
	case "empty":
		return map[string]any{}
	case "true", "false":
		return text == "true"
	}
	return strings.ReplaceAll(text, "pct", "%")
}

// values returns the owner's value of a field and ours. If someone has set it since we did, that is the owner's.
func (f field) values(obj *kube.Object) (owners, ours string, held bool) {
	owners, ours, held = strings.Cut(obj.GetLabels()[f.label()], "_")
	if live := f.live(obj); !held || live != ours {
		owners = live
	}
	return owners, ours, held
}

func ours(labels map[string]string, f field) bool { return labels[f.label()] != "" }
