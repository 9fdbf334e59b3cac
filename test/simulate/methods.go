package main

import (
	"math"
	"time"

	"github.com/canary-step/canary-step/internal/stats"
)

// ending is how a run ended, and at which look, from 1.
type ending struct {
	fail, pass bool
	look       int
}

// sequential is verify's check of errors, with its default settings.
func sequential(run []look) ending {
	settings, noise := stats.Errors(stats.DefaultMargin(), stats.DefaultMargin().Failing(), stats.DefaultAlpha, 1), &stats.Noise{}
	var intervals []stats.Interval
	for i, l := range run {
		elapsed := time.Duration(i+1) * stats.DefaultDuration / looks
		addNoise(noise, l)
		intervals = append(intervals, stats.Interval{Canary: l[0], Stable: l.stable(), WarmUp: elapsed <= stats.DefaultWarmUp})
		j := settings.Judge(intervals, noise, 1)
		if j.Against >= 1 || j.For >= 1 && elapsed >= stats.DefaultMinDuration {
			return ending{j.Against >= 1, j.Against < 1, i + 1}
		}
	}
	return ending{look: looks}
}

// threshold fails when a minute's share of errors is above 2%, which is the boundary that sequential passes within.
func threshold(run []look) ending {
	const minute = 12
	var counts stats.Counts
	for i, l := range run {
		if counts = counts.Plus(l[0]); (i+1)%minute != 0 {
			continue
		}
		if counts.Share() > 2*baseShare {
			return ending{fail: true, look: i + 1}
		}
		counts = stats.Counts{}
	}
	return ending{pass: true, look: looks}
}

// zTest repeats a one-sided test at the 5% level on all the counts so far.
func zTest(run []look) ending {
	var canary, stable stats.Counts
	for i, l := range run {
		canary, stable = canary.Plus(l[0]), stable.Plus(l.stable())
		p := canary.Plus(stable).Share()
		if canary.Share()-stable.Share() > 1.645*math.Sqrt(p*(1-p)*(1/canary.Requests+1/stable.Requests)) {
			return ending{fail: true, look: i + 1}
		}
	}
	return ending{pass: true, look: looks}
}
