package tekton

import (
	"time"

	"github.com/canary-step/canary-step/internal/wrap"
)

// Timeouts are a PipelineRun's. A Pipeline cannot carry them.
type Timeouts struct{ Pipeline, Tasks, Finally time.Duration }

// podStart is the allowance for scheduling a task's pod and pulling its image.
const podStart = 2 * time.Minute

func (r Release) attempt() time.Duration { return wrap.Patience(r.Common) + podStart }

// Timeouts lets every attempt of every task reach its own deadline. spent is the time for checks, pauses and approvals.
func (r Release) Timeouts(spent time.Duration) Timeouts {
	each := r.attempt()
	t := Timeouts{Tasks: spent + time.Duration(len(r.Calls)+1+finalizeRetries)*each, Finally: (1 + abortRetries) * each}
	t.Pipeline = t.Tasks + t.Finally
	return t
}
