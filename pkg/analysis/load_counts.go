package analysis

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/stats"
)

const (
	// latencySlack is how much longer than twice the usual time an answer may take, where no time is given.
	latencySlack = 50 * time.Millisecond
	// usualOf is how many of the stable pods' latest answers make the usual time of a request.
	usualOf = 51
	// noBaseline is the share of bad answers, to one request or from one stable pod, at which they excuse none of the new pods'.
	noBaseline = 0.5
)

// loadCounts turns pairs into the counts that the sequential test takes. It does no I/O.
type loadCounts struct {
	warmUp, slowerThan time.Duration

	errors, latency loadSeries
	requests        []requestCounts
	// judged has the new pods that have been in a pair that counts.
	judged map[string]bool
	// lost counts the requests that were lost on the way, by the status of the answer and by side.
	lost     map[int][2]float64
	lastLost string
	// last is when the latest pair that counts was sent. bothSlow are those in which both answers were slow.
	last     time.Duration
	bothSlow float64
}

// loadSeries is what one comparison judges.
type loadSeries struct {
	periods []Period
	// excused is, for each period, how many of the stable pods' bad requests raise the margin of a pass.
	excused []float64
	noise   stats.Noise
	// pods are the stable pods' counts in the open period, and totals those since the start.
	pods, totals map[string]stats.Counts
}

// requestCounts is how one of the load's requests has fared.
type requestCounts struct {
	canary, stable stats.Counts
	// slow is of the new pods' answers after the warm-up.
	slow stats.Counts
	// lastBad is by side.
	lastBad [2]reply
	// times are the stable pods' latest.
	times []time.Duration
}

func newLoadCounts(requests int, warmUp, slowerThan time.Duration) *loadCounts {
	c := &loadCounts{warmUp: warmUp, slowerThan: slowerThan, requests: make([]requestCounts, requests), judged: map[string]bool{}, lost: map[int][2]float64{}}
	c.errors.totals, c.latency.totals = map[string]stats.Counts{}, map[string]stats.Counts{}
	return c
}

// add takes in the pairs that were sent up to end. way is the time to the API server and back.
func (c *loadCounts) add(pairs []*pair, end, way time.Duration) {
	for _, series := range []*loadSeries{&c.errors, &c.latency} {
		series.open(min(end, c.warmUp), c.warmUp)
	}
	for _, p := range pairs {
		if p.at >= c.warmUp {
			c.errors.open(end, c.warmUp)
			c.latency.open(end, c.warmUp)
		}
		c.addPair(p, way)
	}
	for _, series := range []*loadSeries{&c.errors, &c.latency} {
		series.open(end, c.warmUp)
		series.flush()
	}
}

func (c *loadCounts) addPair(p *pair, way time.Duration) {
	if p.canary.fate == silent && p.stable.fate == silent { // That is more likely the way to them than both pods.
		c.requests[p.request].lastBad = [2]reply{p.canary, p.stable}
		c.lose(reply{fate: lost, what: "both sides " + p.canary.what}, canarySide)
		c.lose(reply{fate: lost, what: "both sides " + p.canary.what}, stableSide)
		return
	}
	if p.canary.fate == lost || p.stable.fate == lost {
		c.lose(p.stable, stableSide)
		c.lose(p.canary, canarySide)
		return
	}
	r := &c.requests[p.request]
	c.last, c.judged[p.canary.pod] = p.at, true
	canary, stable := one(true, p.canary.bad()), one(p.stable.fate != unsent, p.stable.bad())
	r.canary, r.stable = r.canary.Plus(canary), r.stable.Plus(stable)
	for side, answer := range [2]reply{p.canary, p.stable} {
		if answer.bad() {
			r.lastBad[side] = answer
		}
	}
	// A stable pod that cannot be reached, or lacks the path, must not excuse the new ones.
	c.errors.count(p.stable.pod, canary, stable, p.stable.fate == wrong && r.stable.Share() < noBaseline)
	if p.canary.fate == good && !p.stable.bad() {
		c.addTimes(p, way)
	}
}

// addTimes takes in a pair that both sides answered as expected.
func (c *loadCounts) addTimes(p *pair, way time.Duration) {
	r := &c.requests[p.request]
	r.times = append(r.times[max(len(r.times)+1-usualOf, 0):], max(p.stable.took-way, 0))
	slowCanary, slowStable := p.canary.took-way > c.slowerThan, p.stable.took-way > c.slowerThan
	if c.slowerThan == 0 || slowCanary && slowStable {
		// The usual time is the median. It is looked for only where it matters, since that takes a sort.
		behind := p.canary.took - p.stable.took
		far := behind.Abs() > latencySlack && behind.Abs() > latencySlack+slices.Sorted(slices.Values(r.times))[len(r.times)/2]
		if slowCanary, slowStable = far && behind > 0, far && behind < 0; !far && c.slowerThan > 0 {
			c.bothSlow++ // As when the API server holds both up. Counting it would widen the margin.
			return
		}
	}
	if p.at >= c.warmUp {
		r.slow = r.slow.Plus(one(true, slowCanary))
	}
	c.latency.count(p.stable.pod, one(true, slowCanary), one(p.stable.fate != unsent, slowStable), true)
}

func (c *loadCounts) lose(r reply, side int) {
	if r.fate == lost {
		n := c.lost[r.status]
		n[side]++
		c.lost[r.status], c.lastLost = n, r.what
	}
}

// suspect is how many more of the new pods' requests were lost than chance explains. They may be failures that only look
// like the API server's, so they count against a pass, but never towards a failure.
func (c *loadCounts) suspect() (excess, total float64) {
	for _, status := range slices.Sorted(maps.Keys(c.lost)) {
		n := c.lost[status]
		excess += max(n[canarySide]-n[stableSide]-3*math.Sqrt(n[stableSide]), 0)
		total += n[canarySide] + n[stableSide]
	}
	return excess, total
}

func one(sent, bad bool) (c stats.Counts) {
	if sent {
		c.Requests = 1
	}
	if bad {
		c.Bad = 1
	}
	return c
}

// open begins a period that lasts until end, unless the last one does.
func (s *loadSeries) open(end, warmUp time.Duration) {
	if n := len(s.periods); n == 0 || s.periods[n-1].End < end {
		s.flush()
		s.periods, s.excused = append(s.periods, Period{End: end, WarmUp: end <= warmUp && warmUp > 0}), append(s.excused, 0)
	}
}

func (s *loadSeries) count(stablePod string, canary, stable stats.Counts, excuses bool) {
	p := &s.periods[len(s.periods)-1]
	p.Canary, p.Stable = Counts(canary.Plus(stats.Counts(p.Canary))), Counts(stable.Plus(stats.Counts(p.Stable)))
	s.pods[stablePod], s.totals[stablePod] = s.pods[stablePod].Plus(stable), s.totals[stablePod].Plus(stable)
	if excuses && s.totals[stablePod].Share() < noBaseline {
		s.excused[len(s.excused)-1] += stable.Bad
	}
}

// flush tells the estimate of noise what each stable pod counted in the period, as a scrape would.
func (s *loadSeries) flush() {
	for _, pod := range slices.Sorted(maps.Keys(s.pods)) {
		s.noise.Add(pod, s.pods[pod])
	}
	s.pods = map[string]stats.Counts{}
}

// intervals gives the counts as they were, which can fail the new pods, and as they are at worst, which can pass them.
func (s *loadSeries) intervals(suspect float64) (seen, worst []stats.Interval) {
	for i, p := range s.periods {
		in := stats.Interval{Canary: stats.Counts(p.Canary), Stable: stats.Counts(p.Stable), WarmUp: p.WarmUp}
		seen = append(seen, in)
		in.Stable.Bad = s.excused[i]
		worst = append(worst, in)
	}
	if n := len(worst); n > 0 && suspect > 0 {
		worst = append(worst, stats.Interval{Canary: stats.Counts{Requests: suspect, Bad: suspect}, Stable: stats.Counts{Requests: suspect}, WarmUp: worst[n-1].WarmUp})
	}
	return seen, worst
}
