package route

import (
	"fmt"
	"slices"
	"strings"
)

func percent(part, whole int64) int64 { return (200*part + whole) / (2 * whole) }

// share is w percent of weight. It is not ok if rounding would make it another percentage.
func share(weight, w int64) (part int64, ok bool) {
	part = (weight*w + 50) / 100
	return part, weight > 0 && percent(part, weight) == w
}

// uniqueName names the copy of a rule.
func uniqueName(base string, rules []object) string {
	for n, suffix := 2, "-canary"; ; n, suffix = n+1, fmt.Sprintf("-canary-%d", n) {
		name := strings.TrimRight(base[:min(len(base), maxRuleName-len(suffix))], ".-") + suffix
		if !slices.ContainsFunc(rules, func(rule object) bool { return rule["name"] == name }) {
			return name
		}
	}
}
