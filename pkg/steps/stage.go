package steps

import (
	"context"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/analysis"
)

// Stage is one stage of a plan: a batch with its traffic, then verification, a pause and approval, each if given.
// A batch with neither a weight nor a match shares the traffic.
type Stage struct {
	Batch
	Verify *Verification
	Pause  time.Duration
	// Approve waits for approval for ApprovalTimeout, by default a day.
	Approve         bool
	ApprovalTimeout time.Duration
	// Plan identifies the plan, in which this is stage Step of Steps. With them, a stage that the release has left
	// behind is skipped, also after the plan was replaced.
	Plan        string
	Step, Steps int
}

// RunStage does one stage in one process, which spares an engine a pod for each of its parts.
func RunStage(ctx context.Context, opts Options, stage Stage) (Result, error) {
	if err := stage.normalize(); err != nil {
		return refuse(opts, err)
	}
	return run(ctx, opts, step{reason: "StageDone", do: func(ctx context.Context, s *session) (string, error) {
		stage.plan = []Stage{stage}
		if behind, err := s.enter(ctx, stage, false); err != nil || behind {
			return behindMessage, err
		}
		return s.perform(ctx, stage, nil)
	}})
}

func (st *Stage) normalize() error {
	if _, routed := st.traffic(); !routed && st.Traffic == "" {
		st.Traffic = Share
	}
	if st.Pause < 0 || st.ApprovalTimeout < 0 || st.Step < 0 || st.Step > st.Steps || (st.Plan == "") != (st.Step == 0) {
		return fault.Invalid.Errorf("a stage needs times that are not negative, and --plan-id together with a --step such as 2/3")
	}
	if st.Verify != nil {
		verify := *st.Verify
		if err := verify.normalize(); err != nil {
			return err
		}
		if err := verify.errNotIsolated(); err != nil && st.Traffic == Share {
			return err
		}
		st.Verify = &verify
	}
	return st.Batch.normalize()
}

// behind reports whether the release has left the stage behind. A new plan takes over at its first stage that is at
// least as large as the batch; its last always runs, so that something judges the release.
func (st Stage) behind(w *world) bool {
	switch release := w.release; st.Plan {
	case "":
		return st.index(release) >= release.Adopted && st.passed(w) // A run that adopted the release has yet to verify it.
	case release.Plan:
		return st.Step < release.Step
	}
	return st.Step < st.Steps && w.count(st.size()) < w.wanted()
}

const behindMessage = "the release is already past this stage"

// enter starts or joins the release, and records the stage as its place unless it is behind. inForce says that the
// stage's plan has been the release's, so that any other has replaced it.
func (s *session) enter(ctx context.Context, st Stage, inForce bool) (behind bool, err error) {
	s.allow(0)
	if err := s.start(ctx, st.Batch); err != nil {
		return false, err
	}
	if _, err := s.join(ctx); err != nil {
		if st.Verify != nil && s.failedBefore() {
			return false, s.failAgain(ctx, st.Verify.OnFail, err)
		}
		return false, err
	}
	err = s.advance(ctx, func(ctx context.Context, w *world) (kube.Move, error) {
		if err := w.errReplaced(st.Plan); err != nil && inForce {
			return kube.Move{}, err
		}
		if behind = st.behind(w); behind || st.Plan == "" || st.Plan == w.release.Plan && st.Step == w.release.Step {
			return kube.Move{}, nil
		}
		if err := w.vetBatch(ctx, st.Batch); err != nil {
			return kube.Move{}, err
		}
		return w.save(func(rec *record.Record) {
			release := rec.Release
			release.Plan, release.Step = st.Plan, st.Step
			// The plan decides the order, so a batch that came earlier too is no late retry.
			if i := st.index(release); i >= 0 && i < len(release.Batches)-1 {
				release.Batches = append(release.Batches, st.entry())
			}
		})
	})
	return behind, err
}

// errReplaced returns an error if the release follows another plan.
func (w *world) errReplaced(plan string) error {
	if w == nil || w.release == nil || w.release.Plan == "" || w.release.Plan == plan {
		return nil
	}
	return fault.Lost.Errorf("release %s follows plan %s now, and is left to the run of that plan", w.release.ID, w.release.Plan)
}

// perform does the work of a stage that was entered.
func (s *session) perform(ctx context.Context, st Stage, ask func(context.Context, string) (bool, error)) (string, error) {
	message, err := s.scale(ctx, st.Batch)
	then := func(do func() (string, error)) {
		if err == nil {
			var more string
			if more, err = do(); !s.shown.unchanged() {
				message += "; " + more
			}
		}
	}
	if st.Verify != nil {
		then(func() (string, error) { return s.verifyOnce(ctx, *st.Verify) })
	}
	if st.Pause > 0 {
		then(func() (string, error) { return s.wait(ctx, Gate{For: st.Pause}, 0, nil) })
	}
	if st.Approve {
		then(func() (string, error) { return s.approval(ctx, st.ApprovalTimeout, ask) })
	}
	return message, err
}

func (w *world) unchanged() bool { return w.release != nil && w.release.Unchanged }

// verifyOnce lets a stage that is run again go on from a pass.
func (s *session) verifyOnce(ctx context.Context, v Verification) (string, error) {
	release := s.shown.release
	if release != nil && release.Verdict != nil && release.Verdict.Of == v.digest(release) && release.Verdict.Verdict == string(analysis.Pass) {
		return release.Verdict.Message, nil
	}
	return s.verify(ctx, v)
}
