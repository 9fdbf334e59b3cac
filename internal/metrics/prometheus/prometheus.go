// Package prometheus reads metrics by the Prometheus query API, which Thanos and VictoriaMetrics serve too.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/model"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/safehttp"
)

type source struct {
	// client is nil for a Service without an API server.
	client *metrics.Client
	// service is set if the client asks the API server's proxy to it.
	service *service
	// reached is true once the server has given a result, and accepted has the flags whose queries it has given one for.
	reached  atomic.Bool
	accepted sync.Map
	// clock is nil until it has been read.
	clock atomic.Pointer[metrics.Clock]
}

var _ metrics.Counter = (*source)(nil)

// Open takes a URL, or service/NAMESPACE/NAME:PORT for the way through the API server.
func Open(c metrics.Config) (metrics.Source, error) {
	if strings.HasPrefix(c.Address, "service/") {
		return newProxied(c)
	}
	client, err := metrics.NewClient(c)
	if err != nil {
		return nil, err
	}
	return &source{client: client}, nil
}

// queryResult is what a query gave. Its hints are safe to print.
type queryResult struct {
	streams []stream
	hints   string
	hidden  safehttp.Secrets
	scalar  bool
}

// ask runs a query whose result must be of a kind that check accepts. Partial results are a metrics.TransientError. So is a refusal
// of what has worked before: an expired token, or a proxy's error page, costs one measurement.
func (p *source) ask(ctx context.Context, flag string, form url.Values, check func(kind string, all []stream) error) (queryResult, error) {
	if p.client == nil {
		return queryResult{}, fault.Invalid.Errorf("--prometheus %s needs an API server\nGive the checks one, or give a URL.", p.service)
	}
	sender, hidden, err := p.client.Authorize(ctx)
	if ctx.Err() != nil {
		return queryResult{}, ctx.Err()
	} else if err != nil {
		return queryResult{}, p.excuse(flag, err)
	}
	x := &exchange{source: p, sender: sender, hidden: hidden}
	var all []stream
	if err = x.do(ctx, flag, form); err == nil {
		if all, err = x.reply.streams(); err != nil {
			err = metrics.TransientError(fmt.Sprintf("Prometheus's answer to %s cannot be read: %s", flag, hidden.Scrub(err.Error())))
		} else {
			err = check(x.reply.Data.ResultType, all)
		}
	}
	hints, warnings := x.reply.annotations()
	switch {
	case ctx.Err() != nil:
		return queryResult{}, ctx.Err()
	case err != nil && x.declines():
		return queryResult{}, metrics.DeclinedError{Err: p.excuse(flag, err)}
	case err != nil:
		return queryResult{}, p.excuse(flag, err)
	}
	p.reached.Store(true)
	p.accepted.Store(flag, true)
	switch {
	case len(warnings) > 0:
		return queryResult{}, metrics.TransientError("the result may be partial, as Prometheus warns: " + hidden.Scrub(strings.Join(warnings, "; ")))
	case x.reply.IsPartial:
		return queryResult{}, metrics.TransientError("the result is partial: a storage node did not answer")
	}
	return queryResult{all, hidden.Scrub(strings.Join(hints, "; ")), hidden, x.reply.Data.ResultType == "scalar"}, nil
}

func (p *source) excuse(flag string, err error) error {
	worked := p.reached.Load()
	if _, ofQuery := errors.AsType[queryError](err); ofQuery {
		_, worked = p.accepted.Load(flag)
	}
	if worked {
		return metrics.TransientError(err.Error())
	}
	return err
}

// numbers runs an instant query that must give numbers.
func (p *source) numbers(ctx context.Context, flag, query string) (queryResult, error) {
	return p.ask(ctx, flag, url.Values{"query": {query}}, func(kind string, all []stream) error {
		switch {
		case kind != "scalar" && kind != "vector":
			return badQuery("%s gives neither an instant vector nor a scalar\nWrap a range in a function such as rate() or max_over_time().", flag)
		case slices.ContainsFunc(all, func(s stream) bool { return s.Value == nil }):
			return badQuery("%s gives histograms, not numbers\nWrap it in histogram_quantile() or histogram_count().", flag)
		}
		return nil
	})
}

func (p *source) Query(ctx context.Context, q metrics.Query) (metrics.Result, error) {
	got, err := p.numbers(ctx, q.Flag, q.Text)
	result := metrics.Result{Hints: got.hints}
	var values []float64
	for _, s := range got.streams {
		result.Samples = append(result.Samples, metrics.Sample{Labels: got.hidden.Scrub(s.Metric.String()), Value: float64(s.Value.value)})
		values = append(values, float64(s.Value.value))
	}
	if len(values) == 1 && got.scalar {
		result.Values = []any{values[0]}
	} else if len(values) > 0 {
		result.Values = []any{values}
	}
	return result, err
}

// longestLag bounds what is taken for a lag.
const longestLag = time.Hour

// Clock asks once.
func (p *source) Clock(ctx context.Context) (metrics.Clock, error) {
	if known := p.clock.Load(); known != nil {
		return *known, nil
	}
	got, err := p.numbers(ctx, "--prometheus", "time()")
	if err != nil {
		return metrics.Clock{}, err
	}
	if len(got.streams) == 0 || !got.streams[0].Value.value.finite() {
		return metrics.Clock{}, metrics.TransientError("Prometheus does not tell its time")
	}
	var c metrics.Clock
	dated, evaluated := got.streams[0].Value.at, unixTime(float64(got.streams[0].Value.value))
	if gap := dated.Sub(evaluated); gap > 0 && gap < longestLag {
		c.Lag = (gap + time.Second - time.Millisecond).Truncate(time.Second) // VictoriaMetrics dates in whole seconds.
	}
	c.Offset = time.Until(evaluated.Add(c.Lag))
	p.clock.Store(&c)
	return c, nil
}

func (p *source) Labels(ctx context.Context, query string) (sets []model.Metric, err error) {
	form := url.Values{"query": {query}}
	if c, err := p.Clock(ctx); err != nil {
		return nil, err
	} else if c.Lag > 0 {
		form.Set("nocache", "1")
	}
	got, err := p.ask(ctx, "the search for series", form, func(string, []stream) error { return nil })
	if _, refused := errors.AsType[queryError](err); refused {
		return nil, metrics.DeclinedError{Err: metrics.TransientError(err.Error())}
	}
	for _, s := range got.streams {
		if len(s.Metric) > 0 {
			sets = append(sets, s.Metric)
		}
	}
	return sets, err
}

func (p *source) Counts(ctx context.Context, selector metrics.Query, from, to time.Time) ([]metrics.Series, error) {
	form := url.Values{
		"query": {fmt.Sprintf("%s[%ds]", selector.Text, int(max(to.Sub(from).Seconds(), 0))+1)},
		"time":  {strconv.FormatFloat(float64(to.UnixMilli())/1000, 'f', 3, 64)},
	}
	got, err := p.ask(ctx, selector.Flag, form, func(kind string, _ []stream) error {
		if kind != "matrix" {
			return metrics.TransientError("Prometheus gave no raw samples for " + selector.Flag)
		}
		return nil
	})
	var all []metrics.Series
	for _, s := range got.streams {
		all = append(all, s.series())
	}
	return all, err
}
