package verification

import (
	"slices"

	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/pkg/workload"
)

// judged says which new pods a verification goes by. A prestart or an autoscaler adds some while it runs. It does not
// wait for those, and they must not raise the number that may fail.
type judged struct {
	pods workload.Pods
	// awaited must be ready, but for those that are tolerated.
	awaited, tolerated int
	// joined is how many pods beyond those have become ready since the first look. They may have no metrics yet.
	joined int

	// needed and ready are as at the first look.
	needed int
	ready  []string
}

func (j *judged) look(snap *reconcile.Snapshot) {
	j.pods, j.awaited, j.joined = snap.New, snap.Planned, 0
	if ready := snap.New.Ready(); snap.Size() > 0 {
		if j.needed == 0 {
			j.needed, j.ready = snap.Needed(), ready.Names()
		}
		if j.awaited = min(snap.Planned, snap.Needed(), j.needed); len(ready) >= j.awaited {
			later := ready.Where(func(p *workload.Pod) bool { return !slices.Contains(j.ready, p.Name) })
			j.pods, j.joined = ready, min(len(later), len(ready)-j.awaited)
		}
		j.tolerated = snap.Release.Tolerance.Of(min(j.awaited, len(snap.New)))
		return
	}
	j.tolerated = snap.Release.Tolerance.Of(len(snap.New))
}
