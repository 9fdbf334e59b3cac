package record

import (
	"time"

	"github.com/canary-step/canary-step/pkg/workload"
)

// Bake is the checking that follows a promotion. It is noted in the release before that, and goes into its entry.
type Bake struct {
	// Promotion is the release whose promotion is checked: its own, or an earlier one of the same template that left the
	// bake unfinished.
	Promotion string `json:"promotion"`
	// Service is the release's main one, and Tolerance its failure threshold.
	Service   string          `json:"service,omitempty"`
	Tolerance workload.Amount `json:"tolerance,omitempty"`
	Since     time.Time       `json:"since,omitzero"`
	// Verdict is pass or fail once it has ended, and Message says why.
	Verdict string `json:"verdict,omitempty"`
	Message string `json:"message,omitempty"`
}

// Failed reports whether there is a bake, and a check has failed in it.
func (b *Bake) Failed() bool { return b != nil && b.Verdict == "fail" }

func bakeOf(release *Release) *Bake {
	if release.Ending != Succeeded {
		return nil
	}
	return release.Bake
}
