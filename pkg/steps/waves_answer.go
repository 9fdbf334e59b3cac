package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/canary-step/canary-step/internal/attempt"
	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
)

// ErrNoWaveGate is in the error of an answer to a gate between waves that the workload's record does not hold.
var ErrNoWaveGate = errors.New("no such gate between waves")

// ApproveWave opens the gate between two waves that a target holds. The run that waits there names the target.
func ApproveWave(ctx context.Context, opts Options, answer Answer) (Result, error) {
	return answerWave(ctx, opts, answer, "Approved", func(snap *reconcile.Snapshot, id string, gate record.Gate, by string) (kube.Move, string, error) {
		switch stopped := snap.Record.Past(id).Wave.Stopped; {
		case stopped != "":
			return kube.Move{}, "", fault.Failed.Errorf("release %s was stopped (%s)\nTo ask again, run it with --retry-rejected.", id, stopped)
		case !gate.Approval:
			return kube.Move{}, "", fault.Invalid.Errorf("gate %s of release %s is a bake time, and asks for no approval yet\nIt ends at %s.", gate.Name, id, gate.End().Format(time.RFC3339))
		case gate.Decision == record.Approved:
			return kube.Move{}, fmt.Sprintf("gate %s is approved by %s", gate.Name, gate.By), nil
		case time.Now().After(gate.End()):
			return kube.Move{}, "", fault.Failed.Errorf("gate %s was not approved within %s\nTo ask again, run the release with --retry-rejected.", gate.Name, gate.Lasts)
		}
		move, err := snap.Apply(release.EditWave{Release: id, Edit: func(w *record.Wave) { w.Gate(gate.Name).Decision, w.Gate(gate.Name).By = record.Approved, by }})
		return move, "gate " + gate.Name + " would be approved", err
	})
}

// RejectWave stops a release at the approval or the bake time between two waves. Its run then does what onFail says.
func RejectWave(ctx context.Context, opts Options, answer Answer) (Result, error) {
	return answerWave(ctx, opts, answer, "Rejected", func(snap *reconcile.Snapshot, id string, gate record.Gate, by string) (kube.Move, string, error) {
		if gate.Decision == record.Approved {
			return kube.Move{}, "", fault.Invalid.Errorf("release %s is past gate %s\nReject it in a target of the wave that runs now, or use undo.", id, gate.Name)
		}
		why := cmp.Or(snap.Record.Past(id).Wave.Stopped, "gate "+gate.Name+" was rejected by "+withReason(by, answer.Reason))
		move, err := snap.Apply(refusal(id, gate.Name, cmp.Or(gate.By, by), why))
		return move, "the release goes on to no other wave: " + why, err
	})
}

func answerWave(ctx context.Context, opts Options, answer Answer, reason string,
	decide func(snap *reconcile.Snapshot, id string, gate record.Gate, by string) (kube.Move, string, error),
) (Result, error) {
	return run(ctx, opts, step{reason: reason, recordOnly: true, do: func(ctx context.Context, loop *reconcile.Loop, _ *Result) (message string, err error) {
		by := caller(ctx, loop)
		err = loop.To(release.Freezing).Run(ctx, func(_ context.Context, snap *reconcile.Snapshot) (move kube.Move, err error) {
			entry, gate := release.OpenWaveGate(snap.Record)
			// An answer that names nothing is for the release in progress, if there is one.
			if gate == nil || cmp.Or(answer.Gate, gate.Name) != gate.Name || opts.Release != "" && !attempt.Of(entry.ID, opts.Release) ||
				snap.Release != nil && answer.Gate == "" && opts.Release == "" {
				return move, fault.Invalid.Errorf("the record of %s has %w\nUse the command that the waiting run has printed.", snap.Ref.ID(), ErrNoWaveGate)
			}
			move, message, err = decide(snap, entry.ID, *gate, by)
			return move, err
		})
		return message, err
	}})
}
