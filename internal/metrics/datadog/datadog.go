// Package datadog reads metrics by Datadog's /api/v1/query.
package datadog

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/safehttp"
)

var (
	siteSyntax = regexp.MustCompile(`^(?:app\.|api\.)?((?:[a-z]{2}\d+\.)?(?:datadoghq\.com|datadoghq\.eu|ddog-gov\.com))$`)
	tags       = regexp.MustCompile(`\{[^}]*\}`)
	zeroOfNone = regexp.MustCompile(`\b(default_zero|default|count_nonzero|count_not_null)\s*\(|\bfill\s*\(\s*(zero|0)`)
	notCount   = regexp.MustCompile(`\b(avg|min|max|p[\d.]+):|/|\b(as_rate|per_second|per_minute|per_hour)\(|rollup\(\s*(avg|min|max|count)`)
)

// Backend takes a site as its address, or else DD_SITE.
func Backend() metrics.Backend {
	return metrics.Backend{
		Name: "datadog", Open: open, Check: check, Defaults: zeroOfNone.MatchString, Delay: 2 * time.Minute,
		List: func(names []string) string { return strings.Join(names, ",") },
	}
}

type source struct{ metrics.Service }

func open(c metrics.Config) (metrics.Source, error) {
	site := siteSyntax.FindStringSubmatch(cmp.Or(c.Address, strings.TrimSpace(os.Getenv("DD_SITE")), "datadoghq.com"))
	if site == nil {
		return nil, fault.Invalid.Errorf("%s or DD_SITE names no site of Datadog\nWrite it as datadog/datadoghq.eu or datadog/us5.datadoghq.com. For a proxy, set DD_HOST.", c.Flag)
	}
	base, err := metrics.Endpoint("DD_HOST", "https://api."+site[1])
	if err != nil {
		return nil, err
	}
	return &source{metrics.Service{
		Client: metrics.NewSignedClient(base, metrics.Keys(map[string]string{"DD-API-KEY": "DD_API_KEY", "DD-APPLICATION-KEY": "DD_APP_KEY"})),
		Name:   "Datadog", Access: "Check the site, DD_API_KEY and DD_APP_KEY. The application key needs the scope timeseries_query.",
	}}, nil
}

// check wants counts to be asked for as such. Otherwise Datadog gives a rate, or an average that it has interpolated.
func check(q metrics.Query) error {
	if q.Use == metrics.Counts && (!strings.Contains(q.Text, ".as_count()") || notCount.MatchString(tags.ReplaceAllString(q.Text, ""))) {
		return fault.Invalid.Errorf("%s does not give Datadog's counts\nWrite it as sum:METRIC{TAGS}.as_count(), with no average, rate or ratio.", q.Flag)
	}
	return nil
}

type answer struct {
	Status, Error string
	Series        []series
}

type series struct {
	Scope string
	// Interval is in seconds.
	Interval int64
	// Pointlist has the start of each interval in milliseconds, and its value.
	Pointlist [][2]*float64
}

func (s *source) Query(ctx context.Context, q metrics.Query) (metrics.Result, error) {
	target := s.Client.Base.JoinPath("/api/v1/query")
	target.RawQuery = url.Values{"query": {q.Text}, "from": {strconv.FormatInt(q.From.Unix(), 10)}, "to": {strconv.FormatInt(q.To.Unix(), 10)}}.Encode()
	return metrics.Ask(ctx, &s.Service, metrics.Request{Flag: q.Flag, URL: target}, func(a answer, hidden safehttp.Secrets) (result metrics.Result, err error) {
		switch said := hidden.Scrub(a.Error); {
		case strings.Contains(strings.ToLower(said), "pars"):
			return result, fault.Invalid.Errorf("Datadog refuses the query (%s)\nCorrect %s.", said, q.Flag)
		case a.Status != "ok" || said != "":
			return result, metrics.TransientError("Datadog could not run the query: " + cmp.Or(said, "it gives no reason"))
		}
		for _, one := range a.Series {
			if interval := time.Duration(one.Interval) * time.Second; interval > q.Bucket {
				return result, fault.Invalid.Errorf("Datadog gives a point of %s every %s\nSet --source-bucket to a multiple of that.", q.Flag, interval)
			}
			result.Samples = append(result.Samples, one.samples(q, hidden.Scrub("{"+one.Scope+"}"))...)
		}
		for _, sample := range result.Samples {
			if !math.IsNaN(sample.Value) {
				result.Values = append(result.Values, sample.Value)
			}
		}
		return result, nil
	})
}

// samples returns the points of the time that was asked for. A series that has none gives one that is no number.
func (s series) samples(q metrics.Query, labels string) (all []metrics.Sample) {
	for _, point := range s.Pointlist {
		if point[0] == nil || point[1] == nil {
			continue
		}
		if at := time.UnixMilli(int64(*point[0])); !at.Before(q.From) && at.Before(q.To) {
			all = append(all, metrics.Sample{Labels: labels, Value: *point[1], At: at})
		}
	}
	if len(all) == 0 {
		return []metrics.Sample{{Labels: labels, Value: math.NaN(), At: q.From}}
	}
	return all
}
