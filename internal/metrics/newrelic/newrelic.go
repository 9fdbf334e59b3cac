// Package newrelic runs NRQL through NerdGraph.
package newrelic

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/safehttp"
)

const document = `query($account: Int!, $nrql: Nrql!) { actor { account(id: $account) { nrql(query: $nrql, timeout: 9) { results metadata { facets messages } } } } }`

var (
	addressSyntax = regexp.MustCompile(`^(?:(us|eu)/)?([1-9]\d{0,9})$`)
	mistake       = regexp.MustCompile(`(?i)syntax|denied|forbidden|unauthori[sz]ed|not authori[sz]ed|invalid_input|bad_user_input`)
)

// Backend takes [eu/]ACCOUNT as its address, or else NEW_RELIC_ACCOUNT_ID.
func Backend() metrics.Backend {
	return metrics.Backend{Name: "newrelic", Open: open, Check: check, Defaults: defaults, Delay: time.Minute, List: func(names []string) string {
		return "'" + strings.Join(names, "', '") + "'"
	}}
}

type source struct {
	metrics.Service
	account int64
}

func open(c metrics.Config) (metrics.Source, error) {
	parts := addressSyntax.FindStringSubmatch(cmp.Or(c.Address, strings.TrimSpace(os.Getenv("NEW_RELIC_ACCOUNT_ID"))))
	if parts == nil {
		refusal := fault.Invalid.Errorf("%s names no account of New Relic\nWrite it as newrelic/1234567 or newrelic/eu/1234567, or set NEW_RELIC_ACCOUNT_ID.", c.Flag)
		if c.Address == "" {
			return metrics.Unset{Refusal: refusal}, nil
		}
		return nil, refusal
	}
	usual := "https://api.newrelic.com/graphql"
	if strings.EqualFold(cmp.Or(parts[1], os.Getenv("NEW_RELIC_REGION")), "eu") {
		usual = "https://api.eu.newrelic.com/graphql"
	}
	base, err := metrics.Endpoint("NEW_RELIC_NERDGRAPH_URL", usual)
	if err != nil {
		return nil, err
	}
	account, _ := strconv.ParseInt(parts[2], 10, 64) // It has at most ten digits.
	return &source{metrics.Service{
		Client: metrics.NewSignedClient(base, metrics.Keys(map[string]string{"API-Key": "NEW_RELIC_API_KEY"})),
		Name:   "New Relic", Access: "Check the account's region, and that NEW_RELIC_API_KEY is a user key.",
	}, account}, nil
}

type answer struct {
	Data struct {
		Actor struct{ Account struct{ NRQL *table } }
	}
	Errors []struct {
		Message    string
		Extensions struct{ ErrorClass string }
	}
}

type table struct {
	Results  []map[string]any
	Metadata struct{ Facets, Messages []string }
}

func (s *source) Query(ctx context.Context, q metrics.Query) (metrics.Result, error) {
	body := map[string]any{"query": document, "variables": map[string]any{"account": s.account, "nrql": timed(q)}}
	return metrics.Ask(ctx, &s.Service, metrics.Request{Flag: q.Flag, URL: s.Client.Base, Body: body}, func(a answer, hidden safehttp.Secrets) (metrics.Result, error) {
		switch found := a.Data.Actor.Account.NRQL; {
		case len(a.Errors) > 0 && mistake.MatchString(a.Errors[0].Message+" "+a.Errors[0].Extensions.ErrorClass):
			return metrics.Result{}, fault.Invalid.Errorf("New Relic refuses the query (%s)\nCheck %s and the account.", hidden.Scrub(a.Errors[0].Message), q.Flag)
		case len(a.Errors) > 0:
			return metrics.Result{}, metrics.TransientError("New Relic could not run the query: " + hidden.Scrub(a.Errors[0].Message))
		case found == nil:
			return metrics.Result{}, metrics.TransientError("New Relic's answer has no result")
		default:
			return found.read(q, hidden)
		}
	})
}

func (t *table) read(q metrics.Query, hidden safehttp.Secrets) (metrics.Result, error) {
	result := metrics.Result{Hints: hidden.Scrub(strings.Join(t.Metadata.Messages, "; "))}
	var rows []any
	for _, row := range t.Results {
		if events, counted := row[eventsColumn]; counted && (events == nil || events == 0.0) {
			continue
		}
		delete(row, eventsColumn)
		sample := metrics.Sample{At: q.From}
		if facet, faceted := row["facet"]; faceted {
			sample.Labels = hidden.Scrub(fmt.Sprint(facet))
		}
		if begin, dated := row["beginTimeSeconds"].(float64); dated {
			sample.At = time.Unix(int64(begin), 0)
			if end, _ := row["endTimeSeconds"].(float64); time.Duration(end-begin)*time.Second > q.Bucket {
				return result, fault.Invalid.Errorf("New Relic gives a point of %s every %.0fs\nSet --source-bucket to a multiple of that.", q.Flag, end-begin)
			}
		} else if q.Use == metrics.Counts {
			return result, metrics.TransientError("New Relic's answer has counts without their times")
		}
		columns := maps.Clone(row)
		for _, name := range slices.Concat(t.Metadata.Facets, []string{"facet", "beginTimeSeconds", "endTimeSeconds", "inspectedCount"}) {
			delete(columns, name)
		}
		values := numbers(columns)
		if len(values) > 1 && q.Use != metrics.Conditions {
			return result, fault.Invalid.Errorf("%s gives %d numbers in a row\nSelect one, or judge them with --success-condition.", q.Flag, len(values))
		}
		for _, sample.Value = range values {
			result.Samples = append(result.Samples, sample)
		}
		rows = append(rows, row)
	}
	if len(rows) == 1 {
		result.Values = rows
	} else if len(rows) > 1 {
		result.Values = []any{rows}
	}
	return result, nil
}

// numbers finds those of a row, also within a function's result such as a percentile's. A null is NaN.
func numbers(value any) (all []float64) {
	switch v := value.(type) {
	case nil:
		return []float64{math.NaN()}
	case float64:
		return []float64{v}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			all = append(all, numbers(v[key])...)
		}
	}
	return all
}
