package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/internal/rollout"
)

// Answer is the target of Approve and Reject.
type Answer struct {
	// Gate, if given, must be the gate that the release waits at.
	Gate string
	// Reason is kept with a rejection.
	Reason string
}

// Approve opens the gate at which the release waits. Nothing can be approved before it is asked for.
func Approve(ctx context.Context, opts Options, answer Answer) (Result, error) {
	return run(ctx, opts, step{reason: "Approved", recordOnly: true, whole: approveAll(answer), do: func(ctx context.Context, loop *reconcile.Loop, _ *Result) (message string, err error) {
		loop = loop.To(release.Answer)
		if _, err := rollout.Join(ctx, loop); err != nil {
			return "", err
		}
		approve := release.Approve{By: caller(ctx, loop)}
		err = loop.Run(ctx, func(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
			gate, err := answer.find(snap.Release)
			if err != nil {
				return kube.Move{}, err
			}
			if message = fmt.Sprintf("gate %s is approved by %s", gate.Name, gate.By); gate.Decision == record.Approved {
				return kube.Move{}, nil
			}
			answer.Gate = gate.Name
			return snap.Apply(approve)
		})
		return message, err
	}})
}

// find returns the open gate, or an approved one that the answer only repeats.
func (a Answer) find(rel *record.Release) (*record.Gate, error) {
	open := rel.AwaitedGate()
	if open != nil && cmp.Or(a.Gate, open.Name) == open.Name {
		return open, nil
	}
	for _, gate := range slices.Backward(rel.Gates) {
		if gate.Decision == record.Approved && (gate.Name == a.Gate || a.Gate == "" && gate.Stage == rel.Progress()) {
			return &gate, nil
		}
	}
	if open != nil {
		return nil, fault.Invalid.Errorf("release %s waits at gate %s, not at %s\nCheck --gate.", rel.ID, open.Name, a.Gate)
	}
	return nil, release.ErrNoGate(rel)
}
