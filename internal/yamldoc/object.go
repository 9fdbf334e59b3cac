package yamldoc

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Where names d's file, line and path, as its errors do.
func (d Doc) Where() string {
	return strings.TrimSuffix(fmt.Sprintf("%s:%d: %s", d.file, d.Line, d.path), ": ")
}

// Keys returns the keys of a mapping, in alphabetical order.
func (d Doc) Keys() (keys []string) {
	if d.IsMapping() {
		for key := range pairs(d.Node) {
			keys = append(keys, key.Value)
		}
	}
	slices.Sort(keys)
	return keys
}

// Value returns d as kubectl reads it.
func (d Doc) Value() (any, error) {
	if !d.Given() {
		return nil, nil
	}
	value, ok := newConverter().value(d.Map(func(part Doc) string { return part.Node.Value }).Node)
	if !ok {
		return nil, d.Errorf("kubectl could not read this\nQuote null keys, keys that read alike, .inf and .nan, and check any tags.")
	}
	return value, nil
}

// Equal reports whether kubectl reads both alike.
func (d Doc) Equal(other Doc) bool {
	a, errA := d.Value()
	b, errB := other.Value()
	return errA == nil && errB == nil && reflect.DeepEqual(a, b)
}

// Map returns a copy in which each single value has the text that change gives. One that changes becomes a string.
func (d Doc) Map(change func(Doc) string) Doc {
	if d.Node == nil {
		return d
	}
	node := *d.Node
	node.Content = slices.Clone(node.Content)
	switch node.Kind {
	case yaml.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			key := *node.Content[i]
			node.Content[i], node.Content[i+1] = &key, d.Get(key.Value).Map(change).Node
		}
	case yaml.SequenceNode:
		for i, item := range d.Items() {
			node.Content[i] = item.Map(change).Node
		}
	default:
		if text := change(d); text != node.Value {
			node.Value, node.Tag, node.Style = text, "!!str", yaml.DoubleQuotedStyle
		}
	}
	d.Node = &node
	return d
}

// MapText copies a JSON value, with each string in it changed. Keys stay.
func MapText(value any, change func(string) string) any {
	switch v := value.(type) {
	case string:
		return change(v)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = MapText(item, change)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, item := range v {
			fields[key] = MapText(item, change)
		}
		return fields
	}
	return value
}
