package kube

import "time"

// Move is what stands between the cluster and a goal. The zero Move means that the goal holds.
type Move struct {
	// Changes are the writes to make now.
	Changes []Change
	// Waiting says what must happen next, when no write would help.
	Waiting string
	// Cause says why that may never happen.
	Cause string
	// Unschedulable marks a Cause that a new node would cure.
	Unschedulable bool
	// Until is when the wait ends if nothing else happens.
	Until time.Time
}

// Done reports whether the goal holds.
func (m Move) Done() bool { return len(m.Changes) == 0 && m.Waiting == "" }
