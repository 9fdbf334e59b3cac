package plan

import (
	"cmp"
	"time"

	"github.com/canary-step/canary-step/pkg/steps"
)

// withInconclusiveWait adds the time for which an inconclusive verification may wait for approval within its stage. The
// plan's approvalTimeout applies unless the verification has a time of its own.
func withInconclusiveWait(stage Stage, approvalTimeout time.Duration) Stage {
	if stage.Args.Get("on-inconclusive") != string(steps.AskApproval) {
		return stage
	}
	own, _ := time.ParseDuration(stage.Args.Get("inconclusive-timeout")) // It has been checked, and none reads as 0.
	if own == 0 && approvalTimeout > 0 {
		stage.Args = stage.Args.with("inconclusive-timeout", spell(approvalTimeout))
	}
	stage.Takes += cmp.Or(own, approvalTimeout, steps.DefaultInconclusiveTimeout)
	return stage
}
