package analysis

import (
	"context"
	"reflect"
	"regexp"
	"strconv"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/safehttp"
)

var (
	fromPlaceholder = regexp.MustCompile(`<<\s*\.From\s*>>`)
	toPlaceholder   = regexp.MustCompile(`<<\s*\.To\s*>>`)
	// oneField cannot be misspelt unseen, since it is an error to read a field that is missing.
	oneField = regexp.MustCompile(`^\s*result(\.\w+)*\s*$`)
)

// openEndpoint reads JSON with a GET. Its queries are expressions over the answer.
func openEndpoint(spec Spec, bucket time.Duration) (remote, error) {
	r := remote{buckets: buckets{size: bucket}}
	r.defaults = func(q metrics.Query) bool { return q.Use == metrics.Counts && !oneField.MatchString(q.Text) }
	switch from, to := fromPlaceholder.MatchString(spec.Source), toPlaceholder.MatchString(spec.Source); {
	case from && to:
		r.most = 1
	case from, to, spec.Requests != "", spec.SourceBucket != 0:
		return r, fault.Invalid.Errorf("--source lacks <<.From>> or <<.To>>, so the endpoint cannot be asked about a time\n" +
			"Put both in the URL, as in ?from=<<.From>>&to=<<.To>>.")
	}
	header, err := safehttp.ParseHeaders("--source-header", spec.SourceHeaders)
	service := &metrics.Service{
		Client: metrics.NewEndpointClient(header), Name: "the JSON endpoint", Access: "Give valid credentials with --source-header.", Private: true,
	}
	r.reader = func(q metrics.Query, sided func(string) string) (reader, error) {
		address := sided(spec.Source)
		if _, err := newURLTemplate("--source", withTimes(address, time.Time{}, time.Time{})); err != nil {
			return nil, err
		}
		pick, err := newExpression(q.Flag, sided(q.Text), strict{})
		return func(ctx context.Context, s Subject, from, to time.Time, _ time.Duration) (metrics.Result, error) {
			text, _ := urlTemplate("--source", withTimes(address, from, to)) // It was checked.
			target, err := text.url(s.plainPlaceholders(commaList))
			if err != nil {
				return metrics.Result{}, err
			}
			return metrics.Ask(ctx, service, metrics.Request{Flag: "--source", URL: target}, func(body any, hidden safehttp.Secrets) (_ metrics.Result, err error) {
				if pick != nil && !empty(body) {
					body, err = pick.run(body, hidden.Scrub)
				}
				if err != nil || empty(body) {
					return metrics.Result{}, err
				}
				return resultOf(body, q.Use, from)
			})
		}, err
	}
	return r, err
}

func withTimes(address string, from, to time.Time) string {
	address = fromPlaceholder.ReplaceAllLiteralString(address, strconv.FormatInt(from.Unix(), 10))
	return toPlaceholder.ReplaceAllLiteralString(address, strconv.FormatInt(to.Unix(), 10))
}

// empty reports whether a JSON value is null, "", [] or {}.
func empty(value any) bool {
	v := reflect.ValueOf(value)
	return value == nil || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice || v.Kind() == reflect.String) && v.Len() == 0
}

func resultOf(value any, use metrics.Use, at time.Time) (metrics.Result, error) {
	result := metrics.Result{Values: []any{value}}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if n, err := asFloat(item); err == nil {
			result.Samples = append(result.Samples, metrics.Sample{Value: n, At: at})
		} else if use != metrics.Conditions {
			return metrics.Result{}, metrics.TransientError("the endpoint's value is neither a number nor a list of numbers: pick one with an expression such as result.errors")
		}
	}
	return result, nil
}
