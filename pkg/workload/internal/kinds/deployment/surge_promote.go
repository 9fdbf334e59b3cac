package deployment

import (
	"fmt"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/pkg/workload/internal/core"
	"github.com/canary-step/canary-step/pkg/workload/internal/hold"
)

// fill starts the rest of the new pods, as far as the surge allows, and waits for them if that is all of them.
func (g *surge) fill(goal core.Goal) kube.Move {
	s := &g.state
	if !s.Adoptable {
		return kube.Move{}
	}
	goal.Count = max(min(max(s.Planned, s.Surging(goal.MaxSurge)), s.Replicas), 1)
	if move := g.scale(goal, goal.Count); !move.Done() || goal.Count < s.Replicas {
		return move
	}
	return g.awaitReady(goal)
}

// adopt returns once the paused Deployment controls the ReplicaSet. Resumed any sooner, it would make one of its own.
//
// A paused Deployment resizes its ReplicaSets until they add up to its replicas plus its surge. With the number of new
// pods as the surge, they do so already. Once all the new pods are available, it scales the others to zero.
func (g *surge) adopt(goal core.Goal) kube.Move {
	s := &g.state
	switch {
	case g.offered != nil:
		return kube.Move{Waiting: fmt.Sprintf("the controller has yet to adopt ReplicaSet/%s", g.offered.GetName())}
	case !s.Adoptable || s.Planned == 0:
		return kube.Move{}
	}
	if !g.main.recreates() { // Under Recreate it resizes nothing.
		if move := g.edit(goal, "make room in its surge for the new pods", hold.Take(maxSurge.To(int64(s.Planned)))); !move.Done() {
			return move
		}
	}
	if !s.Observed {
		return kube.Move{Waiting: "the controller has yet to see the surge"}
	}
	if !goal.Wait {
		return kube.Move{}
	}
	changes := kube.Edit(kube.ReplicaSets, g.added, "", func(set *kube.Object) {
		putInside(set)
		noteTotal(set, s.Replicas, s.Planned)
	})
	changes[0].Why = "let the Deployment adopt it, with its pods"
	return kube.Move{Changes: changes}
}
