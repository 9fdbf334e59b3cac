// Package verification judges a canary: it runs the checks of package analysis against the live release, watches
// the pods meanwhile, and keeps the verdict in the record.
package verification

import (
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/analysis"
)

// Spec is what a valid steps.Verification measures.
type Spec struct {
	Checks   []analysis.Spec
	Schedule analysis.Schedule
	// Gate, for a watch, identifies its wait.
	Gate string
}

// digest identifies these checks at the release's present progress. Nothing more is stored, as checks may hold credentials.
func (v Spec) digest(rel *record.Release) string {
	var essence []analysis.Spec
	for _, spec := range v.Checks {
		essence = append(essence, spec.Essence())
	}
	if v.Gate != "" {
		return names.Digest([]any{essence, rel.Progress(), v.Gate})
	}
	return names.Digest([]any{essence, rel.Progress()})
}

// ErrNotIsolated refuses the checks that cannot do without a canary Service, if there are any.
func (v Spec) ErrNotIsolated() error {
	if i := slices.IndexFunc(v.Checks, analysis.Spec.NeedsIsolation); i >= 0 {
		return fault.Invalid.Errorf("--preset %s tells the new pods by their own Service, which they have only with isolated traffic\n"+
			"Give the batch a weight or a match, or compare the pods' own metrics with --requests and --errors.", v.Checks[i].Preset)
	}
	for _, spec := range v.Checks {
		if flag := spec.Uses("CanaryService"); flag != "" {
			return fault.Invalid.Errorf("%s uses <<.CanaryService>>, but the new pods have a Service of their own only with isolated traffic "+
				"and no Istio subsets\nGive the batch a weight or a match, or use another placeholder.", flag)
		}
	}
	return nil
}

// Earlier returns the verdict that these checks have come to at the release's present progress, or nil. A failure
// stands although other checks have run since.
func (v Spec) Earlier(rel *record.Release) *record.Verdict {
	of := v.digest(rel)
	if failure := rel.Windows[of].Failure; failure != "" {
		return &record.Verdict{Verdict: string(analysis.Fail), Message: failure, Of: of}
	}
	if rel.Verdict != nil && rel.Verdict.Of == of {
		return rel.Verdict
	}
	return nil
}

// Asked returns the inconclusive verdict that a person has been asked about for these checks at the release's present
// progress, or nil. It has no message if other checks have run since.
func (v Spec) Asked(rel *record.Release) *record.Verdict {
	verdict := record.Verdict{Verdict: string(analysis.Inconclusive), Of: v.digest(rel)}
	if rel.GateOf(verdict) == nil {
		return nil
	}
	if last := rel.Verdict; last != nil && last.Of == verdict.Of && last.Verdict == verdict.Verdict {
		return last
	}
	return &verdict
}

// Verdict is an outcome as the record keeps it.
func (v Spec) Verdict(rel *record.Release, outcome analysis.Outcome) record.Verdict {
	return record.Verdict{Verdict: string(outcome.Verdict), Message: outcome.Message, Of: v.digest(rel)}
}

// Keep is the reconciler that records a verdict and does no more. A rollback in batches keeps the failure that led to it.
func Keep(verdict record.Verdict) reconcile.Reconciler {
	return reconcile.Saving(func(rel *record.Release) {
		switch last := rel.Verdict; {
		case verdict.Verdict == string(analysis.Fail):
			if rel.Stopped == "" {
				rel.NoteFailure(verdict, time.Now().UTC().Truncate(time.Second))
			}
		case last != nil && last.Of == verdict.Of && last.Verdict == verdict.Verdict, rel.Failed() && rel.Rollout.Strays > 0:
		default:
			rel.Verdict = &verdict
		}
	})
}
