package traffic

import "slices"

// Sticky tells the browsers that have a side from those that are yet to get one. A step asks for it with the zero
// value, and After fills it in.
type Sticky struct {
	// ID is in every cookie. A new one lets all browsers go.
	ID string `json:"id,omitempty"`
	// From is the weight before, if that was lower and had the same ID.
	From int `json:"from,omitempty"`
}

// Weighted returns the traffic of a weight. At 0 and 100 there is only one side, so nothing is sticky.
func Weighted(weight int, keepMatch, sticky bool) Traffic {
	t := Traffic{Weight: weight, KeepMatch: keepMatch}
	if sticky && weight > 0 && weight < 100 {
		t.Sticky = &Sticky{}
	}
	return t
}

// Combines reports whether t has both a weight and a match.
func (t Traffic) Combines() bool { return t.Weight != 0 && len(t.Matches) > 0 }

// After returns what t means for a release whose traffic is before. With KeepMatch and no match of its own, it has those
// of before. Browsers keep their side unless the weight falls: then they are let go under newID, or nothing would come off.
// So they are when a match is dropped, since its testers have the canary's cookie and are no random sample.
func (t Traffic) After(before Traffic, newID string) Traffic {
	if t.KeepMatch && len(t.Matches) == 0 {
		t.Matches = before.Matches
	}
	t.KeepMatch = t.KeepMatch && t.Combines()
	switch {
	case t.Sticky == nil:
	case before.Sticky == nil || t.Weight < before.Weight || before.Widens(t):
		t.Sticky = &Sticky{ID: newID}
	case t.Weight == before.Weight:
		t.Sticky = before.Sticky
	default:
		t.Sticky = &Sticky{ID: before.Sticky.ID, From: before.Weight}
	}
	return t
}

// Widens reports whether t picks out requests that before does not, by a match or by a cookie. A lower weight then
// does more than take traffic off.
func (t Traffic) Widens(before Traffic) bool {
	return t.Sticky != nil && before.Sticky == nil || slices.ContainsFunc(t.Matches, func(m Match) bool {
		return !slices.ContainsFunc(before.Matches, func(had Match) bool { return had.Key() == m.Key() })
	})
}
