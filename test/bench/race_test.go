package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/canary-step/canary-step/test/load"
)

func TestRaceTargetsComeFromTheRivalsMedians(t *testing.T) {
	lossy := load.Report{Failures: make([]load.Failure, 3)}
	figures := raceFigures(scene{name: "s", ratio: 0.75}, []side{{name: "they"}, {name: "we", lossless: true}}, [][]lap{
		{{took: 40 * time.Second, starts: 5, traffic: lossy}, {took: 90 * time.Second, starts: 5, traffic: lossy}, {took: 39 * time.Second, starts: 9}},
		{{took: 31 * time.Second, lastOld: 32 * time.Second, starts: 7}},
	})
	var got []string
	for _, f := range figures {
		got = append(got, fmt.Sprintf("%s = %s (%s)", f.name, f.unit.format(f.median()), f.verdict()))
	}
	want := []string{
		"race, s: they = 40.00 s (baseline)",
		"race, s: we = 31.00 s (30.00 s: MISSED by 1.00 s)",
		"race, s: they, last old answer = 0 ms (baseline)",
		"race, s: we, last old answer = 32.00 s (baseline)",
		"race, s: they, pod starts = 5 (baseline)",
		"race, s: we, pod starts = 7 (5: MISSED by 2)",
		"race, s: they, lost requests = 3 (baseline)",
		"race, s: we, lost requests = 0 (0: met)",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSidesSwapPlacesEachRound(t *testing.T) {
	if got, want := fmt.Sprint(turns(3, 0), turns(3, 1), turns(3, 2)), "[0 1 2] [2 1 0] [0 1 2]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPodsAreReplacedWhenOnlyTheNewOnesAreLeft(t *testing.T) {
	for name, c := range map[string]struct {
		ready int
		other podState
		want  bool
	}{
		"an old pod terminates":      {replicas, podState{"v1", "terminating"}, true},
		"a canary pod is gone":       {replicas, podState{"v2", "gone"}, true},
		"an old pod is left":         {replicas, podState{"v1", "ready"}, false},
		"an unready old pod is left": {replicas, podState{"v1", "running"}, false},
		"a new pod is not ready":     {replicas - 1, podState{"v2", "running"}, false},
		"a new pod is missing":       {replicas - 1, podState{"v1", "gone"}, false},
		"a new pod is one too many":  {replicas, podState{"v2", "ready"}, false},
	} {
		states := podStates{"other": c.other}
		for i := range c.ready {
			states[fmt.Sprint(i)] = podState{"v2", "ready"}
		}
		if got := states.replaced(); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}
