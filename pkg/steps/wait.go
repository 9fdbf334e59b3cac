package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/record"
)

// Gate is the target of Wait: a time, or an approval.
type Gate struct {
	// For is the time to wait. It counts from the first call, so a rerun waits only for the rest.
	For time.Duration
	// Approval waits for Approve. If Options.Timeout (by default a day) passes first, that is a refusal.
	Approval bool
	// Name is what Approve and Reject may call the gate. By default it is named after the step.
	Name string
}

// Wait lets a time pass, or waits for approval. A release that changes no pod has nothing to wait for.
func Wait(ctx context.Context, opts Options, gate Gate) (Result, error) {
	switch {
	case gate.For < 0 || gate.For > 0 && gate.Approval:
		return refuse(opts, fault.Invalid.Errorf("a gate is one thing; give --for a duration, or approval"))
	case gate.Name != names.Label(gate.Name):
		return refuse(opts, fault.Invalid.Errorf("--gate %q is not a name; use up to 63 letters, digits, dots and hyphens", gate.Name))
	}
	return run(ctx, opts, step{reason: "Waited", do: func(ctx context.Context, s *session) (string, error) {
		return s.wait(ctx, gate, cmp.Or(opts.Timeout, DefaultApprovalTimeout), nil)
	}})
}

// wait opens a gate and waits at it. If the gate needs an answer, opened is called with its name.
func (s *session) wait(ctx context.Context, gate Gate, patience time.Duration, opened func(name string)) (string, error) {
	w, err := s.join(ctx)
	if err != nil {
		return "", err
	}
	if w.release.Unchanged {
		return unchangedMessage + ", so there is nothing to wait for", nil
	}
	s.patient = gate.Approval
	defer func() { s.patient = false }()
	stage := w.release.Stage()
	of := names.Digest([]any{gate, stage})
	var state record.Gate
	err = s.advance(ctx, func(_ context.Context, w *world) (kube.Move, error) {
		gates := w.release.Gates
		i := slices.IndexFunc(gates, func(g record.Gate) bool { return g.Of == of })
		if i < 0 {
			state = record.Gate{Name: gateName(w.release, gate), Of: of, Stage: stage, Since: time.Now().UTC(), Approval: gate.Approval}
			if state.Lasts = gate.For; gate.Approval {
				state.Lasts = patience
			}
			return w.save(func(rec *record.Record) { rec.Release.Gates = append(rec.Release.Gates, state) })
		}
		state = gates[i]
		s.allow(max(time.Until(state.End()), 0)) // At each look, since a freeze may have come between.
		if !gate.Approval {
			return waitUntil(state.End(), "a pause of "+gate.For.String()), nil
		}
		if state.Decision == record.Approved {
			return kube.Move{}, nil
		}
		if w.release.Stage() != stage {
			return kube.Move{}, fault.Lost.Errorf("another step moved release %s while it waited for approval", s.id)
		}
		if move := waitUntil(state.End(), s.howToAnswer(state.Name)); !move.Done() {
			if opened != nil && !s.DryRun {
				opened(state.Name)
				opened = nil
			}
			return move, nil
		}
		return w.save(func(rec *record.Record) {
			rec.Release.Gates[i].Decision = record.Rejected
			stop(rec, fmt.Sprintf("gate %s was not approved within %s", state.Name, state.Lasts))
		})
	})
	if gate.Approval {
		return fmt.Sprintf("gate %s was approved by %s", state.Name, state.By), err
	}
	return "waited " + gate.For.String(), err
}

// howToAnswer names the release, since a newer one would have a gate of the same name. The id's form as a label means
// the same release, and needs no quoting.
func (s *session) howToAnswer(gate string) string {
	return fmt.Sprintf("approval; answer with canary-step approve (or reject) -n %s --workload %s --release %s --gate %s",
		s.ref.Namespace, s.ref.ID(), names.Label(s.id), gate)
}

// gateName gives each approval of a release a name of its own, so that a repeated answer cannot open the next one.
func gateName(release *record.Release, gate Gate) string {
	stem := cmp.Or(gate.Name, fmt.Sprint("step-", release.StepNumber()))
	name := stem
	taken := func(g record.Gate) bool { return g.Approval && g.Name == name }
	for n := 2; gate.Approval && slices.ContainsFunc(release.Gates, taken); n++ {
		name = fmt.Sprint(stem, ".", n)
	}
	return name
}

// stop ends a release's way forward for good, and fences its steps that are under way.
func stop(rec *record.Record, why string) {
	rec.Epoch++
	rec.Release.Stopped = why
}

// approval waits at a gate, and puts the question to ask meanwhile. Its answer goes through the record like any other.
func (s *session) approval(ctx context.Context, patience time.Duration, ask func(context.Context, string) (bool, error)) (string, error) {
	asking, stop := context.WithCancel(ctx)
	var asked sync.WaitGroup
	defer asked.Wait()
	defer stop()
	return s.wait(ctx, Gate{Approval: true}, cmp.Or(patience, DefaultApprovalTimeout), func(gate string) {
		if ask == nil {
			return
		}
		opts, question := s.Options, s.shown.summary()+". Go on?"
		opts.Release = s.id
		asked.Go(func() {
			yes, err := ask(asking, question)
			if answer := Reject; err == nil {
				if yes {
					answer = Approve
				}
				_, err = answer(ctx, opts, Answer{Gate: gate})
			}
			if err != nil && asking.Err() == nil {
				opts.logf("no answer was recorded: %v", err)
			}
		})
	})
}
