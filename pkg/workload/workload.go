// Package workload knows how each kind of workload is held, moved in batches and let go. It reads the cluster and
// proposes writes; package steps decides their order and makes them.
package workload

import (
	"context"

	"github.com/canary-step/canary-step/internal/kube"
)

// Workload is a snapshot of one workload. Its methods send no request.
type Workload interface {
	State() *State
	// Next returns what stands between the snapshot and a goal.
	Next(Goal) kube.Move
	// Owns reports whether a pod belongs to the workload or to a copy of it.
	Owns(*Pod) bool
}

// Observe reads a workload. A Rollout with no stable revision stands for no release.
func Observe(ctx context.Context, view *kube.View, ref Ref, rollout Rollout) (Workload, error) {
	return ref.kind.observe(ctx, view, ref, rollout)
}
