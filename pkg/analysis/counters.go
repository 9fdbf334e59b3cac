package analysis

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/stats"
)

// counters turns the raw samples of one side into counts over time. PromQL's rate and increase would extrapolate, and
// miss the first value of a new series, which is often a pod's first error.
type counters struct {
	// start is when the window begins.
	start   time.Time
	series  map[[2]string]rawSample // the last sample that was counted, by query and id
	scrapes map[target]*timeline
	// counted is the one target of each process that counts.
	counted map[process]*timeline
	// same leads from a target to the one whose scrapes it has turned out to share.
	same map[target]target
	// loose are the bad requests that were counted apart from any scrape of requests, by another job for example.
	loose []span
	// apart are their series, by id.
	apart map[string]*looseSeries
	// fresh is true if an owner that is first seen within the window is so new that its counters began at zero.
	fresh bool
	// scraped is told of each scrape's counts, also those before the window.
	scraped func(owner string, c stats.Counts)
	// scrapedFor is the sum of the times that those scrapes cover.
	scrapedFor time.Duration
}

func newCounters(start time.Time) counters {
	return counters{
		start: start, series: map[[2]string]rawSample{}, scrapes: map[target]*timeline{}, counted: map[process]*timeline{},
		same: map[target]target{}, apart: map[string]*looseSeries{}, scraped: func(string, stats.Counts) {},
	}
}

// timeline is what is known of one target's scrapes.
type timeline struct {
	last   time.Time
	period time.Duration // between its last two scrapes; 0 until there are two
	// spans are the scrapes that have not been taken in full.
	spans []span
}

// span is what was counted between two scrapes.
type span struct {
	from, to time.Time
	stats.Counts
}

// add takes in new samples. requests must have been read before bad, so that a scrape is never seen in requests alone.
// With good, the second list counts the requests that are not bad.
func (c *counters) add(requests, bad []rawSeries, good bool) {
	type scrape struct {
		target
		at time.Time
		stats.Counts
	}
	c.join(requests, bad)
	found := map[target][]*scrape{}
	find := func(t target, at time.Time) (int, bool) {
		return slices.BinarySearchFunc(found[t], at, func(s *scrape, at time.Time) int { return s.at.Compare(at) })
	}
	for _, series := range requests {
		series.target = c.root(series.target)
		c.increments("requests", series, func(at time.Time, n float64) bool {
			i, known := find(series.target, at)
			if !known {
				found[series.target] = slices.Insert(found[series.target], i, &scrape{target: series.target, at: at})
			}
			found[series.target][i].Requests += n
			return true
		})
	}
	for _, series := range bad {
		if series.target = c.root(series.target); c.scrapes[series.target] == nil && found[series.target] == nil {
			c.addLoose(series)
			continue
		}
		delete(c.apart, series.id)
		c.increments("bad", series, func(at time.Time, n float64) bool {
			i, _ := find(series.target, at)
			if i == len(found[series.target]) {
				if line := c.scrapes[series.target]; good || !c.fresh || line == nil || at.After(line.last) {
					return false // It is left for the measurement that sees the scrape's requests.
				}
				found[series.target] = append(found[series.target], &scrape{target: series.target, at: at})
			}
			found[series.target][i].Bad += n
			return true
		})
	}
	all := slices.Concat(slices.Collect(maps.Values(found))...)
	slices.SortFunc(all, func(a, b *scrape) int {
		return cmp.Or(a.at.Compare(b.at), a.compare(b.target))
	})
	for _, s := range all {
		if good {
			s.Bad = max(s.Requests-s.Bad, 0)
		}
		c.scrape(s.target, s.at, s.Counts)
	}
}

// join finds the targets that are one. Where the labels that part them are the app's own, they share timestamps.
func (c *counters) join(requests, bad []rawSeries) {
	type moment struct {
		target
		at int64
	}
	rank := func(s rawSeries) int {
		switch line := c.scrapes[c.root(s.target)]; line {
		case nil:
			return 2
		case c.counted[s.process]:
			return 0
		}
		return 1
	}
	first := map[moment]target{}
	for _, s := range append(slices.SortedStableFunc(slices.Values(requests), func(a, b rawSeries) int { return rank(a) - rank(b) }), bad...) {
		for _, sample := range s.samples {
			key := moment{target{process: s.process, job: s.job}, sample.at.UnixMilli()}
			if other, seen := first[key]; !seen {
				first[key] = s.target
			} else if from, to := c.root(s.target), c.root(other); from != to {
				c.same[from] = to
			}
		}
	}
}

func (c *counters) root(t target) target {
	for {
		next, joined := c.same[t]
		if !joined {
			return t
		}
		t = next
	}
}

// lacks reports whether an answer is without a series that is known to have a sample after from.
func (c *counters) lacks(query string, answer []rawSeries, from time.Time) bool {
	has := map[string]bool{}
	for _, s := range answer {
		has[s.id] = true
	}
	for key, last := range c.series {
		if key[0] == query && last.at.After(from) && !has[key[1]] {
			return true
		}
	}
	return false
}

// increments gives each new sample's rise. A series begins at zero, and one that fell has been reset.
func (c *counters) increments(query string, series rawSeries, take func(at time.Time, n float64) bool) {
	key := [2]string{query, series.id}
	for _, sample := range series.samples {
		last := c.series[key]
		if !sample.at.After(last.at) {
			continue
		}
		rise := sample.value
		if rise >= last.value {
			rise -= last.value
		}
		if !take(sample.at, rise) {
			return
		}
		c.series[key] = sample
	}
}

func (c *counters) scrape(t target, at time.Time, counts stats.Counts) {
	line, counted := c.scrapes[t], c.counted[t.process]
	if line == nil {
		line = &timeline{last: at}
		if c.scrapes[t] = line; counted != nil {
			return
		}
		// Otherwise the first values are a history of unknown length.
		if c.counted[t.process] = line; at.After(c.start) && c.fresh {
			line.spans = []span{{c.start, at, counts}}
		}
		return
	}
	s := span{at.Add(-time.Millisecond), at, counts} // As it stays for a series that came later than others of its scrape.
	if at.After(line.last) {
		s.from, line.last, line.period = line.last, at, at.Sub(line.last)
	}
	if line != counted {
		if at.Sub(counted.last) <= cmp.Or(counted.period, line.period)*3/2 {
			return
		}
		s.cut(counted.last)
		line.spans, counted.spans, c.counted[t.process] = counted.spans, nil, line
	}
	c.scraped(t.owner, s.Counts)
	c.scrapedFor += s.to.Sub(s.from)
	if s.cut(c.start); at.After(c.start) {
		line.spans = append(line.spans, s)
	}
}

// cut removes and returns the part of the span before a time, as if its requests had come evenly.
func (s *span) cut(at time.Time) stats.Counts {
	if !at.After(s.from) {
		return stats.Counts{}
	}
	part := min(float64(at.Sub(s.from))/float64(s.to.Sub(s.from)), 1)
	before := stats.Counts{Requests: s.Requests * part, Bad: s.Bad * part}
	s.from, s.Counts = at, stats.Counts{Requests: s.Requests - before.Requests, Bad: s.Bad - before.Bad}
	return before
}

// take removes and returns all that was counted before a time. A scrape that comes late goes into a later take.
func (c *counters) take(until time.Time) (sum stats.Counts) {
	drain := func(spans []span) []span {
		for i := range spans {
			sum = sum.Plus(spans[i].cut(until))
		}
		return slices.DeleteFunc(spans, func(s span) bool { return !s.to.After(until) })
	}
	for _, p := range slices.SortedFunc(maps.Keys(c.counted), process.compare) {
		c.counted[p].spans = drain(c.counted[p].spans)
	}
	c.loose = drain(c.loose)
	return sum
}

// pending is what has been counted and not yet taken.
func (c *counters) pending() (sum stats.Counts) {
	for _, o := range c.counted {
		for _, s := range o.spans {
			sum = sum.Plus(s.Counts)
		}
	}
	return sum
}

// belated reports whether bad requests from before a time wait to be taken.
func (c *counters) belated(before time.Time) bool {
	is := func(s span) bool { return s.Bad > 0 && !s.to.After(before) }
	for _, o := range c.counted {
		if slices.ContainsFunc(o.spans, is) {
			return true
		}
	}
	return slices.ContainsFunc(c.loose, is)
}

// current returns at how many addresses each owner is still scraped.
func (c *counters) current(now time.Time) map[string]int {
	addresses := map[string]int{}
	for p, o := range c.counted {
		if !o.stale(now) {
			addresses[p.owner]++
		}
	}
	return addresses
}

// A scrape may take this long to show, and an owner that has been seen once may be scraped this seldom.
const (
	scrapeDelay   = 5 * time.Second
	longestPeriod = time.Minute
)

// stale reports whether the owner has missed two scrapes by now.
func (o *timeline) stale(now time.Time) bool {
	period := o.period
	if period == 0 || period > longestPeriod {
		period = longestPeriod
	}
	return now.Sub(o.last) > 2*period+scrapeDelay
}

// complete returns the latest time, up to limit, by which every owner that is still scraped has ended a scrape, and
// whether there is such an owner. Loose series are waited for too.
// With whole, a scrape that ends after limit does not count even in part.
func (c *counters) complete(now, limit time.Time, whole bool) (until time.Time, live bool) {
	until = limit
	for _, o := range c.counted {
		if o.stale(now) {
			continue
		}
		reached := o.last
		if i := slices.IndexFunc(o.spans, func(s span) bool { return s.to.After(limit) }); whole && i >= 0 {
			reached = o.spans[i].from
		}
		if live = true; reached.Before(until) {
			until = reached
		}
	}
	for _, o := range c.apart {
		if !o.stale(now) && o.last.Before(until) {
			until = o.last
		}
	}
	return until, live
}

// straddling returns the end of the last scrape that began before a time, or that time if none ends after it.
func (c *counters) straddling(at time.Time) time.Time {
	end := at
	for _, o := range c.counted {
		for _, s := range o.spans {
			if !s.from.After(at) && s.to.After(end) {
				end = s.to
			}
		}
	}
	return end
}
