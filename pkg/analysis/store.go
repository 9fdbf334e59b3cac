package analysis

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/metrics/sources"
)

// openPrometheus opens the source of metrics that the spec names. It returns nil if the spec names none.
func openPrometheus(s Spec, api APIServer) (metrics.Source, error) {
	if s.Prometheus == "" {
		return nil, nil
	}
	return sources.Open("prometheus", metrics.Config{
		Flag: "--prometheus", Address: s.Prometheus, Headers: s.PrometheusHeaders, APIServer: api,
		TokenFile: s.PrometheusTokenFile, User: s.PrometheusUser, PasswordFile: s.PrometheusPasswordFile,
		CAFile: s.PrometheusCA, CertFile: s.PrometheusCert, KeyFile: s.PrometheusKey, Auth: s.PrometheusAuth, TokenURL: s.PrometheusTokenURL,
	})
}

// store is a source of raw samples, and what the checks of one spec have learnt of its series.
type store struct {
	metrics.Counter
	// spelling is one more than the index of the spelling of a preset's labels that has found series.
	spelling atomic.Int32
	// lists is true once the server has listed the names of metrics.
	lists atomic.Bool
}

// raw returns the stored samples of counters in the span before until.
func (p *store) raw(ctx context.Context, flag, selector, ownerLabel string, until time.Time, span time.Duration) ([]rawSeries, error) {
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

func (p *store) samples(ctx context.Context, flag, selector, ownerLabel string, until time.Time, span time.Duration) ([]rawSeries, error) {
	got, err := p.Counts(ctx, metrics.Query{Flag: flag, Text: selector}, until.Add(-span), until)
	if err != nil {
		return nil, err
	}
	all := make([]rawSeries, len(got))
	for i, s := range got {
		if all[i], err = newRawSeries(flag, s, ownerLabel); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(all, func(s rawSeries) bool { return len(s.samples) == 0 }), nil
}
