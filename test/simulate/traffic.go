package main

import (
	"math"
	"math/rand/v2"

	"github.com/canary-step/canary-step/internal/stats"
)

const (
	looks      = 120
	stablePods = 9
	perPod     = 150 // requests a look
	baseShare  = 0.01
)

// scenario is how errors come about. The zero value is two equal sides with independent errors.
type scenario struct {
	name string
	// canary is the new pod's share of errors, if it is not the stable pods'.
	canary float64
	burst  int
	// sigma is the standard deviation of the logarithm of each pod's lasting factor.
	sigma float64
	// incident raises every pod's errors tenfold for a tenth of the run, from a random look.
	incident bool
}

func scenarios() []scenario {
	return []scenario{
		{name: "Same version, independent errors"},
		{name: "Same version, errors in bursts of 5", burst: 5},
		{name: "Same version, an incident on both sides", incident: true},
		{name: "Same version, lasting pod effect", sigma: 0.5},
		{name: "Canary at 2% errors", canary: 0.02},
		{name: "Canary at 20% errors", canary: 0.2},
	}
}

// look is what each pod counted since the look before. The first is the new one.
type look [1 + stablePods]stats.Counts

func (l look) stable() (sum stats.Counts) {
	for _, pod := range l[1:] {
		sum = sum.Plus(pod)
	}
	return sum
}

func (s scenario) run(r *rand.Rand) []look { return s.looksOf(r, s.shares(r)) }

// shares gives each pod its lasting share of errors.
func (s scenario) shares(r *rand.Rand) (shares [len(look{})]float64) {
	for i := range shares {
		shares[i] = baseShare * math.Exp(s.sigma*r.NormFloat64()-s.sigma*s.sigma/2)
	}
	if s.canary > 0 {
		shares[0] = s.canary
	}
	return shares
}

func (s scenario) looksOf(r *rand.Rand, shares [len(look{})]float64) []look {
	burst, onset := max(s.burst, 1), r.IntN(looks/10) // Early, or most runs would have passed before it.
	run := make([]look, looks)
	for at := range run {
		for i, share := range shares {
			if s.incident && at >= onset && at < onset+looks/10 {
				share *= 10
			}
			run[at][i] = stats.Counts{Requests: perPod, Bad: float64(burst * binomial(r, perPod/burst, share))}
		}
	}
	return run
}

// binomial counts successes by skipping the failures between them.
func binomial(r *rand.Rand, trials int, p float64) (successes int) {
	for left, rate := float64(trials), -math.Log1p(-p); ; successes++ {
		if left -= 1 + math.Floor(r.ExpFloat64()/rate); left < 0 {
			return successes
		}
	}
}
