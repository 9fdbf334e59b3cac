package analysis

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/canary-step/canary-step/internal/stats"
)

var loadRuns = flag.Int("load.runs", 20, "the seeded runs of each case in TestTheErrorRatesOfALoad")

// version is how the pods of one side answer. Their times are log-normal, with a median of 20 ms.
type version struct {
	// errors, stalls and lost are the shares of requests that fail, that take a second more, and that the API server refuses.
	errors, stalls, lost float64
	// spread is the standard deviation of the times' logarithm, and delay is added to each.
	spread float64
	delay  time.Duration
}

func (v version) answer(pod string, random *rand.Rand) reply {
	r := reply{pod: pod, fate: good, took: v.delay + time.Duration(float64(20*time.Millisecond)*math.Exp(v.spread*random.NormFloat64()))}
	switch {
	case random.Float64() < v.lost:
		r.fate, r.status = lost, 429
	case random.Float64() < v.errors:
		r.fate, r.status = wrong, 500
	case random.Float64() < v.stalls:
		r.took += time.Second
	}
	return r
}

// simulateLoad is a run with every default, one new pod and three stable ones. Only the sending is left out.
func simulateLoad(t *testing.T, canary, stable version, seed uint64) (Verdict, time.Duration) {
	t.Helper()
	checks, err := NewChecks(nil, Spec{Load: Load{Requests: []LoadRequest{{Path: "/"}}}})
	if err != nil {
		t.Fatal(err)
	}
	l, random, pods := checks.loads()[0], rand.New(rand.NewPCG(seed, 0)), new(loadCluster).pods()
	l.sender = &sender{}
	s := Subject{CanaryPods: pods.Canary.Ready, Pods: func() Pods { return pods }}
	for end, n := 5*sec, 0; end <= stats.DefaultDuration; end += 5 * sec {
		var pairs []*pair
		for ; time.Duration(n)*sec/defaultLoadRate < end; n++ {
			newPod, stablePod := turn(n, 1, n/defaultLoadRate, pods)
			pairs = append(pairs, &pair{at: time.Duration(n) * sec / defaultLoadRate, canary: canary.answer(newPod, random), stable: stable.answer(stablePod, random)})
		}
		l.counts.add(pairs, end, 0)
		switch errs, latency := checks[0].(loadCheck).judge(s).Verdict, checks[1].(loadCheck).judge(s).Verdict; {
		case errs == Fail || latency == Fail:
			return Fail, end
		case errs == Pass && latency == Pass && end >= stats.DefaultMinDuration:
			return Pass, end
		}
	}
	return Inconclusive, stats.DefaultDuration
}

func TestTheErrorRatesOfALoad(t *testing.T) {
	clean, noisy := version{spread: 0.3}, version{errors: 0.02, spread: 1}
	for i, tc := range []struct {
		name           string
		canary, stable version
		// rarely is the wrong verdict. mostly, if given, is that of four runs in five.
		rarely, mostly Verdict
	}{
		{"the same, with no errors", clean, clean, Fail, Pass},
		{"the same, with 2% errors and a long tail", noisy, noisy, Fail, Pass},
		{"the same, with 15% lost on the way", version{spread: 0.3, lost: 0.15}, version{spread: 0.3, lost: 0.15}, Fail, Pass},
		{"0.1% errors against none, at the failing margin", version{errors: 0.001, spread: 0.3}, clean, Fail, ""},
		{"0.5% errors against none, at the margin", version{errors: 0.005, spread: 0.3}, clean, Pass, ""},
		{"3.5% errors against 2%, at the margin", version{errors: 0.035, spread: 1}, noisy, Pass, ""},
		{"0.5% stalls against none, at the margin", version{stalls: 0.005, spread: 0.3}, clean, Pass, ""},
		{"2% errors against none", version{errors: 0.02, spread: 0.3}, clean, Pass, Fail},
		{"2% errors against none, with 15% lost", version{errors: 0.02, spread: 0.3, lost: 0.15}, version{spread: 0.3, lost: 0.15}, Pass, Fail},
		{"100 ms slower, with a long tail", version{errors: 0.02, spread: 1, delay: 100 * time.Millisecond}, noisy, Pass, Fail},
	} {
		count, times := map[Verdict]int{}, []time.Duration{}
		for run := range *loadRuns {
			verdict, took := simulateLoad(t, tc.canary, tc.stable, uint64(i<<32+run))
			count[verdict]++
			times = append(times, took)
		}
		slices.Sort(times)
		t.Logf("%s: %d pass, %d fail, %d inconclusive, in a median of %s", tc.name, count[Pass], count[Fail], count[Inconclusive], times[len(times)/2])
		if runs := float64(*loadRuns); float64(count[tc.rarely]) > stats.DefaultAlpha*runs || tc.mostly != "" && float64(count[tc.mostly]) < 0.8*runs {
			t.Errorf("%s: got %v", tc.name, count)
		}
	}
}
