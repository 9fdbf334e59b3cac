package core

import (
	"strings"

	"github.com/canary-step/canary-step/internal/kube"
)

// Aim is one of the things that steps ask of a workload.
type Aim int

// The aims.
const (
	// Hold puts the new template on the workload, without its controller acting on it.
	Hold Aim = iota
	// Batch has Goal.Count pods run the new template, and be ready.
	Batch
	// Promote has all the workload's own pods run the new template, and be ready.
	Promote
	// Revert puts the stable template back. With Goal.Wait, the workload's own pods follow and are ready, all but
	// Goal.Count of them.
	Revert
	// Retire removes what we added to run the new pods.
	Retire
	// LetGo lifts the hold.
	LetGo
	// Park holds a workload between releases, so that a new template waits.
	Park
	// Protect keeps a restart, or scaling to zero and back, from putting either side's pods on another revision.
	Protect
	// Fill starts the pods that a promotion adds, up to Goal.MaxSurge. If that is all of them, they must be ready.
	Fill
	// Adopt gets the workload ready to take the added pods as its own and, with Goal.Wait, has it do so.
	Adopt
)

// Goal is an Aim and its parameters.
type Goal struct {
	Aim   Aim
	Count int
	// Size, if set, is exactly how many pods a Batch adds. Only Count of them must be ready.
	Size int
	// MaxSurge is how many pods above the replica count a promotion may run. Empty means as many again.
	MaxSurge Amount
	// Tolerance is how many pods may stay unready.
	Tolerance Amount
	Wait      bool
	// Template, if set, is put on the workload by LetGo and Park.
	Template Template
	// Mark is applied to each object that the goal writes, in the same write.
	Mark func(*kube.Object)
}

// Edit is the Move that makes edits to a workload, with the goal's mark in the same write.
func Edit(t kube.Type, obj *kube.Object, goal Goal, why string, edits ...func(*kube.Object)) kube.Move {
	return kube.Move{Changes: kube.Edit(t, obj, why, func(obj *kube.Object) {
		for _, edit := range append(edits, goal.Mark) {
			edit(obj)
		}
	})}
}

// First returns the first Move that is not done.
func First(moves ...func() kube.Move) kube.Move {
	for _, move := range moves {
		if move := move(); !move.Done() {
			return move
		}
	}
	return kube.Move{}
}

// AwaitReady applies the rule by which a batch passes: enough pods are updated, all but the tolerated share of the
// updated ones are available, and on the way forward at least one is.
func AwaitReady(updated Pods, minReady int32, goal Goal, side string) kube.Move {
	available, next := updated.Available(minReady)
	need := goal.Count - goal.Tolerance.Of(len(updated))
	if goal.Aim != Revert {
		need = max(need, min(goal.Count, 1))
	}
	if len(updated) >= goal.Count && available >= need {
		return kube.Move{}
	}
	move := updated.Await(max(len(updated)-need, 0), "%d of %d %s pods are ready", available, goal.Count, side)
	move.Until = next
	return move
}

// NotCreated adds to a wait the reason that a controller gives for not creating pods. It tries again in any case.
func NotCreated(move kube.Move, cause string) kube.Move {
	if move.Cause, move.Block = cause, kube.Retried; strings.Contains(cause, "exceeded quota") {
		move.Block = kube.OverQuota
	}
	return move
}
