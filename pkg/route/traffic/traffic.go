// Package traffic says which requests go to the new pods. It has the words that package route shares with its providers.
package traffic

import (
	"fmt"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router/lists"
)

// Split names a Service and its canary copy.
type Split struct{ Namespace, Stable, Canary string }

// Traffic says which requests go to the new pods: a share, those that match, both, or copies. The zero value sends none.
// It is kept in the release record, so its JSON is a stored format.
type Traffic struct {
	// Weight is a percentage of the Service's traffic.
	Weight int `json:"weight,omitempty"`
	// Matches are ORed.
	Matches []Match `json:"matches,omitempty"`
	// Mirror is the percentage of the requests that are copied, and whose answers are dropped.
	Mirror int `json:"mirror,omitempty"`
	// KeepMatch lets Matches hold beside a Weight, which then shares out the other requests. See After.
	KeepMatch bool `json:"keepMatch,omitempty"`
	// Sticky is set if a browser stays on the side that the Weight first gave it.
	Sticky *Sticky `json:"sticky,omitzero"`
}

// Match is a list of conditions that must all hold.
type Match []Condition

// IsZero reports whether t sends nothing to the new pods.
func (t Traffic) IsZero() bool { return t.Weight == 0 && len(t.Matches) == 0 && t.Mirror == 0 }

// Equal ignores the order and repetition of matches and conditions, and the case of header names. Of Sticky, it
// compares only whether it is set.
func (t Traffic) Equal(other Traffic) bool {
	return t.Weight == other.Weight && t.Mirror == other.Mirror && (t.Sticky == nil) == (other.Sticky == nil) &&
		slices.Equal(lists.SetOf(t.Matches, Match.Key), lists.SetOf(other.Matches, Match.Key))
}

// Key is the same for matches that mean the same.
func (m Match) Key() string { return strings.Join(lists.SetOf(m, Condition.Key), " ") }

// String describes t for people, as in "20%" or "header x-canary=yes and method GET or cookie beta".
func (t Traffic) String() string {
	var parts []string
	if t.Sticky != nil {
		parts = append(parts, fmt.Sprintf("%d%% (sticky)", t.Weight))
	} else if t.Weight != 0 || t.IsZero() {
		parts = append(parts, fmt.Sprintf("%d%%", t.Weight))
	}
	if t.Mirror != 0 {
		parts = append(parts, fmt.Sprintf("copies of %d%%", t.Mirror))
	}
	for _, m := range t.Matches {
		parts = append(parts, m.Text())
	}
	return strings.Join(parts, " or ")
}

// Text describes m for people.
func (m Match) Text() string {
	parts := make([]string, len(m))
	for i, c := range m {
		parts[i] = c.Text()
	}
	return strings.Join(parts, " and ")
}

// Validate checks what holds for every provider. Apply checks the limits of one.
func (t Traffic) Validate() error {
	if t.Weight < 0 || t.Weight > 100 {
		return fault.Invalid.Errorf("weight %d is out of range\nGive a percentage from 0 to 100.", t.Weight)
	}
	if t.Mirror < 0 || t.Mirror > 100 {
		return fault.Invalid.Errorf("a mirror of %d%% is out of range\nGive a percentage from 0 to 100.", t.Mirror)
	}
	if t.Mirror != 0 && (t.Weight != 0 || len(t.Matches) > 0) {
		return fault.Invalid.Errorf("a mirror replaces a weight or a match\nGive only one of them.")
	}
	if t.Combines() && !t.KeepMatch {
		return fault.Invalid.Errorf("a weight and a match replace each other\nGive only one of them, or add --keep-match.")
	}
	if s := t.Sticky; s != nil && (s.From < 0 || s.From >= t.Weight || t.Weight == 100 || strings.Trim(s.ID, "0123456789abcdef") != "") {
		return fault.Invalid.Errorf("sticky sessions need a weight from 1 to 99 that is above the one before, and a hexadecimal id\nLeave them out.")
	}
	for _, m := range t.Matches {
		if len(m) == 0 {
			return fault.Invalid.Errorf("a match has no condition\nGive one, or use weight 100 to send every request.")
		}
		for _, c := range m {
			if problem := c.problem(); problem != "" {
				return fault.Invalid.Errorf("condition %q: %s", c.Text(), problem)
			}
		}
	}
	return nil
}

// MaxCombinations bounds what OneOfEach returns.
const MaxCombinations = 256

// OneOfEach returns the matches that say: one condition of each list holds. It returns none if there are too many.
func OneOfEach(choices [][]Condition) []Match {
	if len(choices) == 0 {
		return nil
	}
	matches := []Match{nil}
	for _, list := range choices {
		if len(matches)*len(list) > MaxCombinations {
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
