package steps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/internal/rollout"
	"github.com/canary-step/canary-step/internal/verification"
	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Watch is the checks that go on through a wait. A failure is acted on as Verify does. The wait does not end while they
// have no data, and is inconclusive if that lasts for the Schedule's Duration.
type Watch struct {
	Verification
	// Own takes the place of Verification for some of a release's several workloads, each named as KIND/NAME.
	Own map[string]Verification
}

// normalized returns a valid copy, or nil for none.
func (w *Watch) normalized() (*Watch, error) {
	if w == nil {
		return nil, nil
	}
	valid := &Watch{Verification: w.Verification, Own: map[string]Verification{}}
	if err := normalizeWatched(&valid.Verification); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(w.Own)) {
		own := w.Own[name]
		ref, err := workload.Parse("", name)
		if err != nil {
			return nil, err
		} else if err := normalizeWatched(&own); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		valid.Own[ref.ID()] = own
	}
	return valid, nil
}

func normalizeWatched(v *Verification) error {
	if slices.ContainsFunc(v.Checks, func(spec analysis.Spec) bool { return spec.Job != "" }) {
		return analysis.ErrJobInWatch
	}
	return v.normalize()
}

// of returns the checks of one workload.
func (w *Watch) of(workload string) Verification {
	if own, has := w.Own[workload]; has {
		return own
	}
	return w.Verification
}

// try refuses checks that cannot work for the release in progress, or are for a workload that it lacks.
func (w *Watch) try(ctx context.Context, snap *reconcile.Snapshot, opts Options) error {
	for _, name := range slices.Sorted(maps.Keys(w.Own)) {
		if name != snap.Ref.ID() && !slices.Contains(snap.Release.Together, name) {
			return fault.Invalid.Errorf("%s has checks of its own, but is no workload of release %s\nCheck --member.", name, snap.Release.ID)
		}
	}
	if snap.Release.Unchanged {
		return nil
	}
	return verification.Try(ctx, snap, opts.Config, w.of(snap.Ref.ID()).spec())
}

// watching is a Watch with what its step needs. The zero value watches nothing.
type watching struct {
	*Watch
	opts   Options
	ask    func(ctx context.Context, question string) (bool, error)
	result *Result
}

// errGoneOn ends the watch of a stage that a copy of the step has seen through.
var errGoneOn = errors.New("the release is past this wait")

// through runs the checks until the wait at a gate is over, and says what they saw.
func (w watching) through(ctx context.Context, loop *reconcile.Loop, gate Gate, wait verification.Wait) (string, error) {
	loop = loop.To(release.Verify)
	v, rel := verifier{Verification: w.of(loop.Ref.ID()), opts: w.opts}, loop.Last.Release
	if !gate.Approval { // The question at the gate has the terminal.
		v.ask = w.ask
	}
	spec := v.spec()
	spec.Gate = names.Digest(gate)

	// A failure is never retried into a pass, and what was seen to its end is not watched again.
	if earlier := spec.Earlier(rel); earlier != nil && earlier.Verdict == string(analysis.Fail) {
		return "", v.fail(ctx, loop, w.result, *earlier)
	} else if spec.Watched(rel) {
		return "no check failed", nil
	} else if asked := spec.Asked(rel); asked != nil && v.asks(rel) {
		return v.askApproval(ctx, loop, w.result, *asked)
	}

	wait.Left = reconcile.InOrder(stillAt(rel), wait.Left)
	outcome, err := verification.Watch(ctx, loop, w.opts.Config, spec, wait)
	switch {
	case errors.Is(err, errGoneOn):
		return err.Error(), nil
	case err != nil:
		return "", err
	case outcome.Verdict == analysis.Pass:
		return outcome.Message, rollout.Advance(ctx, loop, spec.NoteWatched(wait.Since, outcome.Message))
	}

	// Record the verdict, and act on a failure.
	noteOutcome(w.result, outcome, rel.StepNumber())
	verdict, asks := spec.Verdict(loop.Last.Release, outcome), v.asks(loop.Last.Release)
	if outcome.Verdict == analysis.Fail {
		return "", v.fail(ctx, loop, w.result, verdict)
	} else if err := rollout.Advance(ctx, loop, verification.Keep(verdict)); err != nil {
		return "", err
	} else if asks {
		return v.askApproval(ctx, loop, w.result, verdict)
	}
	return "", fault.Inconclusive.Errorf("the watch was inconclusive: %s\nMend the checks, and run the step again.", outcome.Message)
}

// noteOutcome gives a result the verdict and last measurements of a watch or a bake.
func noteOutcome(result *Result, outcome analysis.Outcome, stage int) {
	for _, measurement := range outcome.Looks {
		measurement.Stage = stage
		result.Looks = append(result.Looks, measurement)
	}
	result.Verdict, result.Findings = string(outcome.Verdict), outcome.Findings
}

// stillAt is the reconciler that fails once a release has other pods, or another place in a plan, than it had.
func stillAt(was *record.Release) reconcile.Reconciler {
	return func(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		switch rel := snap.Release; {
		case rel.Plan == was.Plan && rel.Step > was.Step:
			return kube.Move{}, errGoneOn
		case rel.Plan != was.Plan || rel.Step != was.Step || len(rel.Batches) != len(was.Batches):
			return kube.Move{}, fault.Lost.Errorf("another step moved release %s during the watch\nLeave it to that one.", rel.ID)
		}
		return kube.Move{}, nil
	}
}
