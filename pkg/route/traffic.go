package route

import (
	"fmt"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
)

// Traffic says which requests go to the new pods: a share, those that match, or copies. The zero value sends none.
// It is kept in the release record, so its JSON is a stored format.
type Traffic struct {
	// Weight is a percentage of the Service's traffic.
	Weight int `json:"weight,omitempty"`
	// Matches are ORed.
	Matches []Match `json:"matches,omitempty"`
	// Mirror is the percentage of the requests that are copied, and whose answers are dropped.
	Mirror int `json:"mirror,omitempty"`
}

// Match is a list of conditions that must all hold.
type Match []Condition

// IsZero reports whether t sends nothing to the new pods.
func (t Traffic) IsZero() bool { return t.Weight == 0 && len(t.Matches) == 0 && t.Mirror == 0 }

// Equal ignores the order and repetition of matches and conditions, and the case of header names.
func (t Traffic) Equal(other Traffic) bool {
	return t.Weight == other.Weight && t.Mirror == other.Mirror && slices.Equal(setOf(t.Matches, Match.key), setOf(other.Matches, Match.key))
}

func (m Match) key() string { return strings.Join(setOf(m, Condition.key), " ") }

// String describes t for people, as in "20%" or "header x-canary=yes and method GET or cookie beta".
func (t Traffic) String() string {
	var parts []string
	if t.Weight != 0 || t.IsZero() {
		parts = append(parts, fmt.Sprintf("%d%%", t.Weight))
	}
	if t.Mirror != 0 {
		parts = append(parts, fmt.Sprintf("copies of %d%%", t.Mirror))
	}
	for _, m := range t.Matches {
		parts = append(parts, m.text())
	}
	return strings.Join(parts, " or ")
}

func (m Match) text() string {
	parts := make([]string, len(m))
	for i, c := range m {
		parts[i] = c.text()
	}
	return strings.Join(parts, " and ")
}

// Validate checks what holds for every provider. Apply checks the limits of one.
func (t Traffic) Validate() error {
	if t.Weight < 0 || t.Weight > 100 {
		return fault.Invalid.Errorf("weight %d is out of range; give a percentage from 0 to 100", t.Weight)
	}
	if t.Mirror < 0 || t.Mirror > 100 {
		return fault.Invalid.Errorf("a mirror of %d%% is out of range; give a percentage from 0 to 100", t.Mirror)
	}
	if t.Mirror != 0 && (t.Weight != 0 || len(t.Matches) > 0) {
		return fault.Invalid.Errorf("a mirror replaces a weight or a match; give only one of them")
	}
	if t.Weight != 0 && len(t.Matches) > 0 {
		return fault.Invalid.Errorf("a weight and a match replace each other; give only one of them")
	}
	for _, m := range t.Matches {
		if len(m) == 0 {
			return fault.Invalid.Errorf("a match has no condition; give one, or use weight 100 to send every request")
		}
		for _, c := range m {
			if problem := c.problem(); problem != "" {
				return fault.Invalid.Errorf("condition %q: %s", c.text(), problem)
			}
		}
	}
	return nil
}

// distinctMatches drops repeated matches and conditions.
func distinctMatches(matches []Match) []Match {
	out := firstOfEach(matches, Match.key)
	for i, m := range out {
		out[i] = firstOfEach(m, Condition.key)
	}
	return out
}

// maxCombinations bounds what OneOfEach returns.
const maxCombinations = 256

// OneOfEach returns the matches that say: one condition of each list holds. It returns none if there are too many.
func OneOfEach(lists [][]Condition) []Match {
	if len(lists) == 0 {
		return nil
	}
	matches := []Match{nil}
	for _, list := range lists {
		if len(matches)*len(list) > maxCombinations {
			return nil
		}
		var longer []Match
		for _, m := range matches {
			for _, c := range list {
				longer = append(longer, append(slices.Clone(m), c))
			}
		}
		matches = longer
	}
	return matches
}
