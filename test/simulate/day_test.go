package main

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/canary-step/canary-step/internal/stats"
)

// The table in docs/statistics.md has many more days of the same seed.
func TestTheTargetsHoldForADay(t *testing.T) {
	const runs = 20
	var got []summary
	for _, s := range scenarios() {
		got = append(got, simulateDays(s, 1, runs, dayRounds()))
	}
	for i, holds := range []bool{
		got[0].fail <= 5, got[1].fail <= 5, got[2].fail <= 5, got[3].fail <= 10,
		got[4].fail >= 90 && got[4].look <= looks,
		got[5].fail == 100 && got[5].look <= 6,
	} {
		if !holds {
			t.Errorf("%s misses its target: %+v", scenarios()[i].name, got[i])
		}
	}
	if undivided := simulateDays(scenarios()[1], 1, runs, 1); undivided.fail <= 5 {
		t.Errorf("with the whole risk in each round only %v%% of the days fail, so these show nothing", undivided.fail)
	}
}

func TestNoFailureIsPassedOver(t *testing.T) {
	failures := 0
	for n, s := range append(scenarios(), scenario{canary: 0.015}, scenario{sigma: 1}, scenario{burst: 15}) {
		for i := range 20 {
			run, settings := s.run(rand.New(rand.NewPCG(uint64(n), uint64(i)))), stats.Errors(stats.DefaultMargin(), stats.DefaultMargin().Failing(), 0.5, 1)
			var intervals []stats.Interval
			for at, l := range run {
				intervals = append(intervals, stats.Interval{Canary: l[0], Stable: l.stable(), WarmUp: i%2 == 0 && at < 2})
			}
			want := judgeEach(settings, run, intervals, slices.Repeat([]bool{true}, looks))
			if got := failsAt(settings, run, i%2 == 0); got != want {
				t.Errorf("%+v, run %d: fails at %d, and at %d if every measurement is judged", s, i, got, want)
			}
			failures += min(want, 1)
		}
	}
	if failures < 40 { // The two bad canaries alone make that many.
		t.Errorf("only %d runs fail", failures)
	}
}
