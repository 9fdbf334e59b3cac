package record

import "time"

// Decision is the answer at an approval gate.
type Decision string

// The decisions. Approval that is still awaited has none.
const (
	Approved Decision = "approved"
	Rejected Decision = "rejected"
)

// Gate is a wait that has begun.
type Gate struct {
	Name string `json:"name"`
	// Of is a digest of the wait and of the stage at which it began.
	Of    string    `json:"of"`
	Since time.Time `json:"since"`
	// Lasts is the length of a pause, or the time allowed for approval, in nanoseconds.
	Lasts    time.Duration `json:"lasts"`
	Approval bool          `json:"approval,omitempty"`
	Decision Decision      `json:"decision,omitempty"`
	By       string        `json:"by,omitempty"`
	// Stage is a digest of that stage alone.
	Stage string `json:"stage"`
}

// End is when the gate's time is up.
func (g Gate) End() time.Time { return g.Since.Add(g.Lasts) }

// AwaitedGate returns the approval that the release is waiting for, or nil.
func (r *Release) AwaitedGate() *Gate {
	for i, gate := range r.Gates {
		if gate.Approval && gate.Decision == "" && gate.Stage == r.Stage() && r.Ending == "" && r.Stopped == "" {
			return &r.Gates[i]
		}
	}
	return nil
}
