package analysis

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/stats"
)

const (
	// earlierBuckets are read from before the window. They show the stable pods' noise.
	earlierBuckets = 10
	// rereadBuckets are read again, for counts that came late. The new counts replace the old.
	rereadBuckets = 5
)

var (
	seriesPlaceholder = regexp.MustCompile(`<<\s*\.Series\s*>>`)
	canaryPlaceholder = regexp.MustCompile(`<<\s*\.Canary`)
)

// sideOf returns what makes a query about the new pods into one about a side.
func sideOf(spec Spec, side int) func(string) string {
	return func(text string) string {
		if side == stableSide {
			text = canaryPlaceholder.ReplaceAllLiteralString(text, "<<.Stable")
		}
		if series := [2]string{spec.CanarySeries, spec.StableSeries}[side]; series != "" {
			text = seriesPlaceholder.ReplaceAllLiteralString(text, series)
		}
		return text
	}
}

// ledger has both sides' counts from a --source, by closed bucket.
type ledger struct {
	remote
	requests, errors [2]reader
	// counts are by the Unix time of the bucket's start.
	counts map[int64][2]stats.Counts
	// start is that of the window's first bucket, and read the end of the last one that was read.
	start, read time.Time
	// pods has every pod that has been on a side, since the requests of one that has gone still count.
	pods [2][]string
	// errorsSeen is true once the query for errors has given a number.
	errorsSeen bool
	// outage stands until quiet, when the source may be asked again.
	outage error
	quiet  time.Time
}

func newLedger(source remote, spec Spec) (l *ledger, err error) {
	if strings.TrimSpace(spec.Requests) == strings.TrimSpace(spec.Errors) {
		return nil, fault.Invalid.Errorf("--errors is the same as --requests, so every request would be an error\nNarrow it to those that failed.")
	}
	l = &ledger{remote: source, counts: map[int64][2]stats.Counts{}}
	for _, one := range []struct {
		flag, text string
		into       *[2]reader
	}{{"--requests", spec.Requests, &l.requests}, {"--errors", spec.Errors, &l.errors}} {
		if whole := spec.Source + one.text; sideOf(spec, canarySide)(whole) == sideOf(spec, stableSide)(whole) {
			return nil, fault.Invalid.Errorf("%s is the same for both sides\nSelect the new pods with <<.CanaryPods>>, <<.CanaryRevision>> or <<.CanaryService>>, "+
				"or with <<.Series>>, --canary-series and --stable-series.", one.flag)
		}
		for side := range one.into {
			if one.into[side], err = source.reader(metrics.Query{Flag: one.flag, Text: one.text, Use: metrics.Counts}, sideOf(spec, side)); err != nil {
				return nil, err
			}
		}
	}
	return l, nil
}

// update reads the buckets that have closed since the last measurement.
func (l *ledger) update(ctx context.Context, s Subject) error {
	now := time.Now()
	closed := l.closed(slices.MinFunc([]time.Time{now, s.Until}, time.Time.Compare))
	if l.start.IsZero() {
		if l.start = l.first(s.Since); s.trial {
			l.start = closed.Add(-l.size)
		}
		l.read = l.start.Add(-l.size * time.Duration(min(earlierBuckets, l.most-1)))
	}
	for side, pods := range [][]string{s.CanaryPods, s.StablePods} {
		l.pods[side] = slices.Compact(slices.Sorted(slices.Values(append(l.pods[side], pods...))))
	}
	s.CanaryPods, s.StablePods = l.pods[canarySide], l.pods[stableSide]
	if now.Before(l.quiet) {
		return l.outage
	}
	for asked := 0; l.read.Before(closed); asked++ {
		if asked == mostAtOnce {
			return metrics.TransientError("earlier buckets are still being read")
		}
		from := l.read.Add(-l.size * time.Duration(min(rereadBuckets, l.most-1)))
		to := slices.MinFunc([]time.Time{from.Add(l.size * time.Duration(l.most)), closed}, time.Time.Compare)
		if err := l.fetch(ctx, s, from, to); err != nil {
			l.outage, l.quiet = err, now.Add(l.retry())
			return err
		}
		l.read = to
	}
	return nil
}

// fetch keeps nothing unless every query is answered.
func (l *ledger) fetch(ctx context.Context, s Subject, from, to time.Time) error {
	fresh, errorsSeen := map[int64][2]stats.Counts{}, false
	for side := range l.requests {
		if side == stableSide && s.Incomparable != "" {
			continue
		}
		// Errors are read last, so that no request is counted whose error is not.
		for i, read := range []reader{l.requests[side], l.errors[side]} {
			got, err := read(ctx, s, from, to)
			if err != nil {
				return err
			}
			for _, sample := range got.Samples {
				if !finite(sample.Value) || sample.At.Before(from) || !sample.At.Before(to) {
					continue
				} else if sample.Value < 0 {
					return metrics.TransientError("the source gives a count below zero")
				}
				at := sample.At.Truncate(l.size).Unix()
				both := fresh[at]
				if i == 0 {
					both[side].Requests += sample.Value
				} else {
					both[side].Bad, errorsSeen = both[side].Bad+sample.Value, true
				}
				fresh[at] = both
			}
		}
	}
	// An answer that lacks what an earlier one had takes nothing away.
	for at, both := range fresh {
		for side, old := range l.counts[at] {
			both[side] = stats.Counts{Requests: max(both[side].Requests, old.Requests), Bad: max(both[side].Bad, old.Bad)}
		}
		l.counts[at] = both
	}
	l.errorsSeen = l.errorsSeen || errorsSeen
	return nil
}

// at gives a bucket's counts. An error that came before its request is one too.
func (l *ledger) at(start time.Time) (canary, stable Counts) {
	both := l.counts[start.Unix()]
	whole := func(c stats.Counts) Counts { return Counts{Requests: max(c.Requests, c.Bad), Bad: c.Bad} }
	return whole(both[canarySide]), whole(both[stableSide])
}

// periods are the window's buckets. One that begins within the warm-up is part of it.
func (l *ledger) periods(warm time.Time) (all []Period) {
	for at := l.start; at.Before(l.read); at = at.Add(l.size) {
		canary, stable := l.at(at)
		all = append(all, Period{End: at.Add(l.size).Sub(l.start), Canary: canary, Stable: stable, WarmUp: at.Before(warm)})
	}
	return all
}

func (l *ledger) noise() *stats.Noise {
	var noise stats.Noise
	for at := l.start.Add(-earlierBuckets * l.size); at.Before(l.read); at = at.Add(l.size) {
		_, stable := l.at(at)
		noise.Add("stable", stats.Counts(stable))
	}
	return &noise
}

// gap says which data is missing, if so much is that nothing may pass.
func (l *ledger) gap(s Subject) string {
	if !l.read.After(l.start) {
		return awaited(time.Until(l.start.Add(l.size + l.delay)))
	}
	const check = " pods in the last bucket: check it, that they get requests, and that --source-delay is long enough"
	newest, all := l.counts[l.read.Add(-l.size).Unix()], l.periods(l.start)
	switch {
	case newest[stableSide].Requests == 0 && s.Incomparable == "":
		return "--requests counts nothing for the stable" + check
	case newest[canarySide].Requests == 0 && !s.trial: // Then --canary-series has no pods yet.
		return "--requests counts nothing for the new" + check
	case !l.errorsSeen:
		return "--errors has given no number, not even 0, so it may be misspelt: check it, and have it give 0 for no errors"
	case !s.trial && slices.ContainsFunc(all, func(p Period) bool { return p.Canary.Bad > 0 }) && !slices.ContainsFunc(all, func(p Period) bool { return p.Canary != p.Stable }):
		return "both sides have the very same counts, so the queries may not tell them apart"
	}
	return ""
}
