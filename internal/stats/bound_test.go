package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestTheBoundHoldsHoweverOftenItIsRead(t *testing.T) {
	const runs, looks, each = 200, 40, 25
	s, random := Settings{Beta: DefaultAlpha}, rand.New(rand.NewPCG(1, 1))
	for _, share := range []float64{0.01, 0.1, 0.5} {
		wrong, last := 0, 0.0
		for range runs {
			var c Counts
			for range looks {
				for range each {
					if c.Requests++; random.Float64() < share {
						c.Bad++
					}
				}
				if last = s.AtMost(c, 1); last < share {
					wrong++
					break
				}
			}
		}
		if wrong > runs*DefaultAlpha || last > 2*share+0.02 {
			t.Errorf("at %g, the bound was too low in %d of %d runs, and ended at %g", share, wrong, runs, last)
		}
	}
	if got := s.AtMost(Counts{}, 1); got != 1 {
		t.Errorf("no requests show %g", got)
	}
}

func TestToPassIsWhereTheTestPasses(t *testing.T) {
	s, noise := Errors(DefaultMargin(), DefaultMargin().Failing(), DefaultAlpha, 1), &Noise{}
	for _, share := range []float64{0, 0.01, 0.2} {
		needs := s.ToPass(share, 4, noise.Burst())
		for factor, passes := range map[float64]bool{0.99: false, 1.01: true} {
			n := needs * factor
			if j := s.Judge([]Interval{{Canary: Counts{n, n * share}, Stable: Counts{4 * n, 4 * n * share}}}, noise, 1); (j.For >= 1) != passes {
				t.Errorf("at %g, %g requests give %g", share, n, j.For)
			}
		}
	}
	if got := (Settings{Pass: Margin{Share: 0.05}, Beta: DefaultAlpha}).ToPass(0.1, 0, 1); !math.IsInf(got, 1) {
		t.Errorf("twice the limit passes after %g requests", got)
	}
}
