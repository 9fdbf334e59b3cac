package steps

import (
	"cmp"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/stats"
	"github.com/canary-step/canary-step/internal/verification"
	"github.com/canary-step/canary-step/pkg/analysis"
)

// The longest that a verification runs if its Schedule does not say.
const (
	DefaultDuration = time.Minute
	// DefaultComparisonDuration applies with a comparison, which ends as soon as it has seen enough.
	DefaultComparisonDuration = stats.DefaultDuration
)

const defaultInterval = 5 * time.Second

// OnFail is what Verify does the moment that a check fails.
type OnFail string

const (
	// Cut takes the traffic off the new pods and stops the release. Where no route can do that, it is Abort.
	Cut OnFail = "cut"
	// Abort rolls the release back.
	Abort OnFail = "abort"
	// Keep changes nothing but the recorded verdict.
	Keep OnFail = "keep"
)

// OnInconclusive is what Verify does when it has too little data for a verdict.
type OnInconclusive string

const (
	// StopInconclusive returns an error, and leaves the traffic as it is.
	StopInconclusive OnInconclusive = "stop"
	// AskApproval waits at a gate, as Wait does.
	AskApproval OnInconclusive = "approve"
)

// DefaultInconclusiveTimeout is short, since the new pods have traffic meanwhile that nothing has judged.
const DefaultInconclusiveTimeout = time.Hour

// Verification is the target of Verify. Pod health and drift are checked whatever it holds.
type Verification struct {
	Checks   []analysis.Spec
	Schedule analysis.Schedule
	// OnFail is Cut when empty.
	OnFail OnFail
	// OnInconclusive is StopInconclusive when empty. InconclusiveTimeout is the time allowed for an approval.
	OnInconclusive      OnInconclusive
	InconclusiveTimeout time.Duration
}

func (v *Verification) normalize() error {
	v.OnFail = cmp.Or(v.OnFail, Cut)
	if v.OnFail != Cut && v.OnFail != Abort && v.OnFail != Keep {
		return fault.Invalid.Errorf("unknown --on-fail %q\nUse cut, abort or keep.", v.OnFail)
	}
	switch v.OnInconclusive = cmp.Or(v.OnInconclusive, StopInconclusive); {
	case v.OnInconclusive != StopInconclusive && v.OnInconclusive != AskApproval:
		return fault.Invalid.Errorf("unknown --on-inconclusive %q\nUse stop or approve.", v.OnInconclusive)
	case v.InconclusiveTimeout < 0:
		return fault.Invalid.Errorf("--inconclusive-timeout is %s\nGive a time above zero, such as 1h.", v.InconclusiveTimeout)
	case v.InconclusiveTimeout > 0 && v.OnInconclusive != AskApproval:
		return fault.Invalid.Errorf("--inconclusive-timeout does nothing alone\nAdd --on-inconclusive approve, or leave it out.")
	}
	checks, err := analysis.NewChecks(nil, v.Checks...)
	schedule, longest := &v.Schedule, DefaultDuration
	if checks.Compares() || checks.Loads() {
		longest = DefaultComparisonDuration
		schedule.MinDuration = cmp.Or(schedule.MinDuration, min(stats.DefaultMinDuration, cmp.Or(schedule.Duration, longest)))
	}
	schedule.Duration = cmp.Or(schedule.Duration, max(longest, schedule.MinDuration))
	schedule.Interval = cmp.Or(schedule.Interval, min(defaultInterval, schedule.Duration))
	return cmp.Or(err, schedule.Validate())
}

// Longest is how long the verification may take, or zero if it is not valid.
func (v Verification) Longest() time.Duration {
	if v.normalize() != nil {
		return 0
	}
	return v.Schedule.Duration
}

func (v Verification) spec() verification.Spec {
	return verification.Spec{Checks: v.Checks, Schedule: v.Schedule}
}
