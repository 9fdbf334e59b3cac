package analysis

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/canary-step/canary-step/internal/fault"
)

// prometheus is the source of every check that reads metrics.
type prometheus struct {
	base        *url.URL
	client      *http.Client
	credentials credentials
	// service is set if base is the API server's proxy to it.
	service *service
	// spelling is one more than the index of the spelling of a preset's labels that has found series.
	spelling atomic.Int32
}

// sample is one series of an instant query. Its labels are safe to print, and empty for a scalar.
type sample struct {
	labels string
	value  float64
}

// blindError is a fault that may go away. It costs one look, not the run.
type blindError string

func (e blindError) Error() string { return string(e) }

func newPrometheus(spec Spec, api APIServer) (*prometheus, error) {
	if strings.HasPrefix(spec.Prometheus, "service/") {
		return newProxied(spec, api)
	}
	base, err := parseURL("--prometheus", spec.Prometheus)
	if err != nil {
		return nil, err
	}
	creds, err := newCredentials(spec, base)
	if err != nil {
		return nil, err
	}
	config, err := prometheusTLS(spec, base)
	if err != nil {
		return nil, fault.Invalid.Errorf("%w", err)
	}
	return &prometheus{base: base, client: newClient(config), credentials: creds}, nil
}

// ask runs an instant query, at the server's own time if at is zero. Partial results are a blindError.
func (p *prometheus) ask(ctx context.Context, flag, query string, at time.Time) (model.Value, secrets, error) {
	if p.client == nil {
		return nil, nil, fault.Invalid.Errorf("--prometheus %s needs an API server: give the checks one, or give a URL", p.service)
	}
	header, hidden, err := p.credentials.read(p.base)
	if err != nil {
		return nil, nil, blindError(err.Error())
	}
	x := &exchange{prometheus: p, header: header, hidden: hidden}
	value, warnings, _, err := promv1.NewAPI(x).Query(ctx, query, at)
	switch {
	case ctx.Err() != nil:
		return nil, nil, ctx.Err()
	case err != nil:
		return nil, nil, x.explain(flag, err)
	case len(warnings) > 0:
		return nil, nil, blindError("the result may be partial, as Prometheus warns: " + hidden.scrub(strings.Join(warnings, "; ")))
	}
	return value, hidden, nil
}

// now reads the server's clock, by which its samples are dated.
func (p *prometheus) now(ctx context.Context) (time.Time, error) {
	samples, err := p.query(ctx, "--prometheus", "time()")
	if err != nil {
		return time.Time{}, err
	}
	if len(samples) != 1 || !finite(samples[0].value) {
		return time.Time{}, blindError("Prometheus does not tell its time")
	}
	return time.UnixMilli(int64(samples[0].value * 1000)), nil
}

// raw returns the stored samples of counters in the span before until.
func (p *prometheus) raw(ctx context.Context, flag, selector, ownerLabel string, until time.Time, span time.Duration) ([]rawSeries, error) {
	selectors := spellings(selector)
	if known := int(p.spelling.Load()); known > 0 && known <= len(selectors) {
		return p.samples(ctx, flag, selectors[known-1], ownerLabel, until, span)
	}
	for i, selector := range selectors {
		all, err := p.samples(ctx, flag, selector, ownerLabel, until, span)
		if len(all) > 0 && len(selectors) > 1 {
			p.spelling.Store(int32(i + 1))
		}
		if len(all) > 0 || err != nil {
			return all, err
		}
	}
	return nil, nil
}

func (p *prometheus) samples(ctx context.Context, flag, selector, ownerLabel string, until time.Time, span time.Duration) ([]rawSeries, error) {
	value, _, err := p.ask(ctx, flag, fmt.Sprintf("%s[%ds]", selector, int(max(span.Seconds(), 0))+1), until)
	if err != nil {
		return nil, err
	}
	matrix, ok := value.(model.Matrix)
	if !ok || slices.Contains(matrix, nil) {
		return nil, blindError("Prometheus gave no raw samples for " + flag)
	}
	all := make([]rawSeries, len(matrix))
	for i, stream := range matrix {
		if len(stream.Histograms) > 0 {
			return nil, fault.Invalid.Errorf("%s selects native histograms: give counters, or a histogram with classic buckets", flag)
		}
		labels := stream.Metric
		all[i].edge, all[i].target = string(labels[model.BucketLabel]), target{string(labels[model.LabelName(ownerLabel)]), string(labels[model.JobLabel])}
		if ownerLabel != model.InstanceLabel {
			all[i].job += "/" + string(labels["service"]) // Among a proxy's series, this label is the backend.
		}
		delete(labels, model.BucketLabel)
		all[i].id = labels.String()
		for _, pair := range stream.Values {
			if v := float64(pair.Value); !finite(v) || v < 0 {
				return nil, blindError(fmt.Sprintf("%s has the value %g, which no counter can have", flag, v))
			}
			all[i].samples = append(all[i].samples, rawSample{pair.Timestamp.Time(), float64(pair.Value)})
		}
	}
	return all, nil
}

// query returns the present values of a query.
func (p *prometheus) query(ctx context.Context, flag, query string) ([]sample, error) {
	value, hidden, err := p.ask(ctx, flag, query, time.Time{})
	if err != nil {
		return nil, err
	}
	var samples []sample
	switch value := value.(type) {
	case *model.Scalar:
		samples = []sample{{value: float64(value.Value)}}
	case model.Vector:
		for _, s := range value {
			if s == nil || s.Histogram != nil {
				return nil, fault.Invalid.Errorf("%s gives histograms, not numbers: wrap it in histogram_quantile() or histogram_count()", flag)
			}
			samples = append(samples, sample{hidden.scrub(s.Metric.String()), float64(s.Value)})
		}
	default:
		return nil, notNumbers(flag)
	}
	return samples, nil
}

func notNumbers(flag string) error {
	return fault.Invalid.Errorf("%s gives neither an instant vector nor a scalar: wrap a range in a function such as rate() or max_over_time()", flag)
}
