package route

import "slices"

// setOf returns the items' distinct keys in order.
func setOf[T any](items []T, key func(T) string) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = key(item)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// firstOfEach keeps the first item with each key, in the order given.
func firstOfEach[T any](items []T, key func(T) string) (out []T) {
	seen := map[string]bool{}
	for _, item := range items {
		if !seen[key(item)] {
			seen[key(item)], out = true, append(out, item)
		}
	}
	return out
}
