package steps

import (
	"cmp"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/pkg/route"
)

// load relates shares of the traffic to numbers of pods. All of it is in integers, since releases often sit exactly
// on the limit.
type load struct {
	// replicas is how many pods usually carry all the traffic.
	replicas int
	// limit is the most that a pod may get, in percent of its usual share.
	limit int
}

// carries returns the highest percentage of the traffic that so many pods may be given.
func (l load) carries(pods int) int {
	if l.replicas <= 0 {
		return 100
	}
	return min(l.limit*pods/l.replicas, 100)
}

// needs returns the fewest pods that may be given a percentage of the traffic.
func (l load) needs(percent int) int { return (percent*l.replicas + l.limit - 1) / l.limit }

// spares returns how many stable pods can be replaced while the new pods have this weight.
func (l load) spares(weight int) int { return l.replicas - l.needs(100-weight) }

// checkReplacing refuses a batch that replaces stable pods, if it cannot get from one weight and count to another
// in turns that swamp neither side.
func (l load) checkReplacing(weight, count, toWeight, toCount int) error {
	if toCount <= count {
		return nil
	}
	if stable := l.replicas - toCount; toCount > l.spares(toWeight) {
		return fault.Invalid.Errorf("replacing %d pods would leave %d stable ones with %d%% of the traffic; add --weight %d, --traffic share, "+
			"or --max-load %g", toCount, stable, 100-toWeight, 100-l.carries(stable), l.times(100-toWeight, stable))
	}
	for weight = max(weight, min(toWeight, l.carries(count))); count < toCount; {
		next := l.spares(weight)
		if next <= count {
			return fault.Invalid.Errorf("no stable pod can be spared for the next move to %d new pods; raise --max-load, or use --traffic share", toCount)
		}
		count = next
		weight = max(weight, min(toWeight, l.carries(count)))
	}
	return nil
}

// times is how many times their usual share so many pods get of a percentage of the traffic, rounded up.
func (l load) times(percent, pods int) float64 {
	return float64((percent*l.replicas+pods-1)/pods) / 100
}

// check refuses a change of weight that adds more traffic to a side than its pods may carry.
func (l load) check(from, to, stable, canary int) error {
	switch {
	case to > from && to > l.carries(canary) && canary > 0:
		return fault.Invalid.Errorf("weight %d would give each of %d new pods %g times its usual load; run scale-batch --replicas %d first, "+
			"use a weight of at most %d, or add --max-load %[3]g", to, canary, l.times(to, canary), l.needs(to), l.carries(canary))
	case to < from && 100-to > l.carries(stable) && stable > 0:
		return fault.Invalid.Errorf("weight %d would give each of %d stable pods %g times its usual load; use a weight of at least %d, "+
			"or add --max-load %[3]g", to, stable, l.times(100-to, stable), 100-l.carries(stable))
	case to < from && stable == 0 && l.replicas > 0:
		return fault.NotReady.Errorf("weight %d would send traffic back to the stable pods, and none is ready; mend them first", to)
	}
	return nil
}

// retreat returns the traffic after taking as much off the new pods as the stable ones may carry. Traffic that no
// new pod is ready for is better off anywhere else.
func (l load) retreat(from route.Traffic, stable, canary int) route.Traffic {
	if canary == 0 {
		return route.Traffic{}
	}
	return route.Traffic{Weight: min(from.Weight, 100-l.carries(stable))}
}

func (w *world) load() load {
	return load{w.Replicas, cmp.Or(w.session.maxLoadPercent(), w.release.MaxLoad, defaultMaxLoadPercent)}
}

// retreat is the least traffic that the new pods can be left with now. It asks no more of the stable pods than they
// gave before the release, so that a release over a broken version can be rolled back.
func (w *world) retreat() route.Traffic {
	if w.session.force {
		return route.Traffic{}
	}
	l := w.load()
	l.replicas = min(max(l.replicas-w.release.Unready, 1), l.replicas)
	return l.retreat(w.release.Traffic, len(w.Stable.Ready()), len(w.New.Ready()))
}
