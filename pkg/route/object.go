package route

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// object is a piece of an unstructured object. Edits work on these so that unknown fields survive.
type object = map[string]any

func child(o object, key string) object {
	c, _ := o[key].(object)
	return c
}

// children returns the objects in a list, not copies of them.
func children(o object, key string) []object {
	items, _ := o[key].([]any)
	out := make([]object, 0, len(items))
	for _, item := range items {
		if c, ok := item.(object); ok {
			out = append(out, c)
		}
	}
	return out
}

func setChildren(o object, key string, list []object) {
	items := make([]any, len(list))
	for i, c := range list {
		items[i] = c
	}
	o[key] = items
}

func stringOr(o object, key, fallback string) string {
	if s, ok := o[key].(string); ok {
		return s
	}
	return fallback
}

func numberOr(o object, key string, fallback int64) int64 {
	switch n := o[key].(type) {
	case int64:
		return n
	case float64:
		return int64(n)
	}
	return fallback
}

func clone(o object) object { return runtime.DeepCopyJSON(o) }

func cloneAll(list []object) []object {
	out := make([]object, len(list))
	for i, o := range list {
		out[i] = clone(o)
	}
	return out
}

// encode is for this package's structs and for values that came from JSON, neither of which can fail.
func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", v, err))
	}
	return string(data)
}

func digest(v any) string {
	sum := sha256.Sum256([]byte(encode(v)))
	return hex.EncodeToString(sum[:4])
}

// decodeObject gives numbers the types that unstructured objects have. It returns nil for anything but an object.
func decodeObject(data []byte) (o object) {
	if kjson.Unmarshal(data, &o) != nil {
		return nil
	}
	return o
}
