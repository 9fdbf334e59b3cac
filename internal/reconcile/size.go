package reconcile

import (
	"cmp"

	"github.com/canary-step/canary-step/internal/capacity"
	"github.com/canary-step/canary-step/pkg/route"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Wanted is the size of the current batch at today's replica count.
func (snap *Snapshot) Wanted() int {
	if len(snap.Release.Batches) == 0 {
		return 0
	}
	return snap.PodsFor(snap.Release.Batches[len(snap.Release.Batches)-1].Replicas)
}

// Size is how many pods a canary is to have that is resized both ways: Needed, or more with a prestart. For any other it is zero.
func (snap *Snapshot) Size() int {
	switch rel := snap.Release; {
	case rel.Prestart != "" && rel.Isolated:
		return max(snap.Needed(), min(snap.Count(rel.Prestart), snap.Surging(rel.MaxSurge)))
	case rel.Prestart != "" || snap.KeepsPods():
		return snap.Needed()
	}
	return 0
}

// Needed is the size of the largest batch so far at today's replica count, and at least what the weight needs.
func (snap *Snapshot) Needed() int {
	size := snap.Load().Needs(snap.Release.Traffic.Weight)
	for _, batch := range snap.Release.Batches {
		size = max(size, snap.Count(batch.Replicas))
	}
	return size
}

// PodsFor is how many pods a batch of this size leaves on the release's template. In a rollback in batches, the size is
// a share of those that had left it.
func (snap *Snapshot) PodsFor(amount workload.Amount) int {
	if snap.Release != nil && snap.Release.Rollout.Strays > 0 {
		strays := snap.Release.Rollout.Strays
		return max(snap.Replicas-strays+amount.Of(strays), 1)
	}
	return snap.Count(amount)
}

// Allowed is as much of the batch as may run now: a pinned Service keeps the stable pods that its traffic needs.
func (snap *Snapshot) Allowed() int {
	if !snap.Replaces() || !snap.Release.Pinned {
		return snap.Wanted()
	}
	spared := snap.Replicas
	if len(snap.Release.Network.Routes) > 0 {
		spared = max(snap.Load().Spares(snap.Release.Traffic.Weight), snap.Planned)
	}
	return max(min(snap.Wanted(), spared, snap.Replicas-1), min(snap.Replicas-1, 1), 0)
}

// TakesAll reports whether so many new pods leave no stable one, so that nothing can be isolated from them.
func (snap *Snapshot) TakesAll(count int) bool { return snap.Replaces() && count >= snap.Replicas }

// Load is the limit on the traffic of each pod.
func (snap *Snapshot) Load() capacity.Load {
	return capacity.Load{Replicas: snap.Replicas, Limit: cmp.Or(snap.MaxLoadPercent, snap.Release.MaxLoad, capacity.DefaultLimit)}
}

// Retreat is the least traffic that the new pods can be left with now. It asks no more of the stable pods than they
// gave before the release, so that a release over a broken version can be rolled back.
func (snap *Snapshot) Retreat() route.Traffic {
	if snap.Force {
		return route.Traffic{}
	}
	l := snap.Load()
	l.Replicas = min(max(l.Replicas-snap.Release.Unready, 1), l.Replicas)
	return l.Retreat(snap.Release.Traffic, len(snap.Stable.Ready()), len(snap.New.Ready()))
}
