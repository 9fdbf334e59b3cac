package analysis

import (
	"fmt"
	"math"
	"time"
)

// Finding is what one check saw in one measurement. Detail is a single line that is safe to print.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail,omitempty"`
	// Value is a threshold's, from the series that is nearest to failing.
	Value *float64 `json:"value,omitempty"`
	// Comparison is set by a check that judges the whole window, and not one moment.
	Comparison *Comparison `json:"comparison,omitempty"`
	// Pending is true while a check works towards one answer for the whole run, as a Job does. That is no gap in the data.
	Pending bool `json:"-"`
	// Log has the last lines that a Job wrote, for reports. It is one string, so that findings stay comparable.
	Log string `json:"-"`
}

// Counts are requests, and the bad ones among them: the errors, or the slow ones.
type Counts struct {
	Requests float64 `json:"requests"`
	Bad      float64 `json:"bad"`
}

// String is as in "3/412 0.73%".
func (c Counts) String() string {
	if math.Round(c.Requests) == 0 {
		return "0/0"
	}
	return fmt.Sprintf("%.0f/%.0f %.2f%%", c.Bad, c.Requests, 100*c.Bad/c.Requests)
}

// Comparison is the state of a check that compares the new pods with the stable ones.
type Comparison struct {
	// Canary and Stable are the counts that were judged.
	Canary Counts `json:"canary"`
	Stable Counts `json:"stable"`
	// Against and For are the evidence for failing and for passing, from 0 to 1, which is enough.
	Against float64 `json:"against"`
	For     float64 `json:"for"`
	// Blind is true while data is missing, stale or partial, which keeps it from passing.
	Blind bool `json:"blind,omitempty"`
	// AtMost is a share of bad requests that the new pods are shown to be within, while there is no verdict.
	AtMost float64 `json:"atMost,omitempty"`
	// shown says that in words.
	shown string
	// Summary is the finding's detail without the counts.
	Summary string `json:"-"`
	// Notes say what was assumed or allowed for.
	Notes []string `json:"notes,omitempty"`
	// Periods are the window so far.
	Periods []Period `json:"-"`
}

// Period is a part of the window. It ends End after the window's start.
type Period struct {
	End            time.Duration
	Canary, Stable Counts
	WarmUp         bool
}
