package analysis

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
)

// metric is what makes a request bad.
type metric interface {
	// read adds one side's new samples to its counters.
	read(ctx context.Context, q rawQuery, into *counters) error
	// all is the selector of all requests.
	all() selector
	// neverBad reports whether the series of bad requests may be misnamed.
	neverBad() bool
}

// rawQuery asks for the samples of one side in the span before until.
type rawQuery struct {
	source   *prometheus
	subject  Subject
	matchers []string
	owner    string
	until    time.Time
	span     time.Duration
}

func (q rawQuery) run(ctx context.Context, s selector, more ...string) ([]rawSeries, error) {
	text, err := s.render(q.subject, slices.Concat(q.matchers, more)...)
	if err != nil {
		return nil, err
	}
	return q.source.raw(ctx, s.flag, text, q.owner, q.until, q.span)
}

// errorCount counts errors by a selector of their own.
type errorCount struct {
	requests, errors selector
	seen             bool
}

func newErrorCount(spec Spec) (m *errorCount, err error) {
	m = &errorCount{}
	if m.requests, err = parseSelector("--requests", spec.Requests); err != nil {
		return nil, err
	}
	if strings.TrimSpace(spec.Requests) == strings.TrimSpace(spec.Errors) {
		return nil, fault.Invalid.Errorf(`--errors is the same as --requests, so every request would be an error: add a matcher such as {code=~"5.."}`)
	}
	m.errors, err = parseSelector("--errors", spec.Errors)
	return m, err
}

func (m *errorCount) all() selector  { return m.requests }
func (m *errorCount) neverBad() bool { return !m.seen }

func (m *errorCount) read(ctx context.Context, q rawQuery, into *counters) error {
	requests, err := q.run(ctx, m.requests)
	if err != nil {
		return err
	}
	errors, err := q.run(ctx, m.errors)
	if err == nil {
		m.seen = m.seen || len(errors) > 0
		into.add(requests, errors, false)
	}
	return err
}

// slowCount counts the requests above one edge of a histogram. Between edges a histogram knows nothing.
type slowCount struct {
	buckets selector
	edge    time.Duration
	unit    time.Duration
}

func newSlowCount(spec Spec) (*slowCount, error) {
	buckets, err := parseSelector("--latency", spec.Latency)
	if err != nil {
		return nil, err
	}
	if buckets.metric == "" || buckets.tests("le") || spec.SlowerThan < 0 {
		return nil, fault.Invalid.Errorf("--latency takes a histogram's name, with no matcher on le, and --slower-than a time above zero")
	}
	m, name := &slowCount{buckets, spec.SlowerThan, time.Second}, strings.TrimSuffix(buckets.metric, "_bucket")
	for suffix, unit := range map[string]time.Duration{"_milliseconds": time.Millisecond, "_ms": time.Millisecond, "_microseconds": time.Microsecond} {
		if strings.HasSuffix(name, suffix) {
			m.unit = unit
		}
	}
	m.buckets.metric = name + "_bucket"
	return m, nil
}

func (m *slowCount) all() selector  { return m.buckets }
func (m *slowCount) neverBad() bool { return false }

const infinite = "+Inf"

func (m *slowCount) read(ctx context.Context, q rawQuery, into *counters) error {
	edge := float64(m.edge) / float64(m.unit)
	plain, zeros := strconv.FormatFloat(edge, 'f', -1, 64), "0*"
	if !strings.Contains(plain, ".") {
		zeros = `(\.0+)?` // Prometheus 3 writes 1 as 1.0.
	}
	spellings := regexp.QuoteMeta(plain) + zeros + "|" + regexp.QuoteMeta(strconv.FormatFloat(edge, 'g', -1, 64)) + "|" + regexp.QuoteMeta(infinite)
	series, err := q.run(ctx, m.buckets, "le=~"+strconv.Quote(spellings))
	if err != nil {
		return err
	}
	var all, fast []rawSeries
	edges := map[string]rawSeries{}
	for _, s := range series {
		if s.edge != infinite {
			edges[s.id] = s
		}
	}
	for _, s := range series {
		if s.edge != infinite {
			continue
		}
		within, has := edges[s.id]
		if !has {
			return m.errNoEdge(ctx, q, s.owner)
		}
		// A store that is written to remotely may have one bucket of a scrape before another.
		all, fast = append(all, s.sampledWith(within)), append(fast, within.sampledWith(s))
	}
	into.add(all, fast, true)
	return nil
}

func (m *slowCount) errNoEdge(ctx context.Context, q rawQuery, owner string) error {
	series, err := q.run(ctx, m.buckets, q.owner+"="+strconv.Quote(owner))
	edges := map[time.Duration]bool{}
	for _, s := range series {
		if edge, err := strconv.ParseFloat(s.edge, 64); err == nil && finite(edge) {
			edges[time.Duration(edge*float64(m.unit)).Round(time.Microsecond)] = true
		}
	}
	return cmp.Or(err, fault.Invalid.Errorf("the histogram of --latency has no bucket that ends at %s: give --slower-than one of %v",
		m.edge, slices.Sorted(maps.Keys(edges))))
}

// sampledWith returns the series without the samples whose times the other lacks.
func (s rawSeries) sampledWith(other rawSeries) rawSeries {
	s.samples = slices.DeleteFunc(slices.Clone(s.samples), func(sample rawSample) bool {
		_, found := slices.BinarySearchFunc(other.samples, sample, func(a, b rawSample) int { return a.at.Compare(b.at) })
		return !found
	})
	return s
}
