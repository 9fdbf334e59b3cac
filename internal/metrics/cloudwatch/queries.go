package cloudwatch

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
)

var (
	quoted   = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	notCount = regexp.MustCompile(`(?i)\b(AVG|MIN|MAX|RATE|STDDEV)\s*\(|(/)`)
)

// dataQuery is a MetricDataQuery. Its keys may be given in any case.
type dataQuery struct {
	ID         string `json:"Id"`
	AccountID  string `json:"AccountId,omitempty"`
	Expression string `json:"Expression,omitempty"`
	Label      string `json:"Label,omitempty"`
	Period     int64  `json:"Period,omitempty"`
	ReturnData *bool  `json:"ReturnData,omitempty"`
	MetricStat *struct {
		Metric struct {
			Namespace, MetricName string
			Dimensions            []struct{ Name, Value string } `json:"Dimensions,omitempty"`
		}
		Period int64
		Stat   string
		Unit   string `json:"Unit,omitempty"`
	} `json:"MetricStat,omitempty"`
}

// parse takes a JSON list of MetricDataQueries, or one expression. A period that is left out is the bucket.
func parse(q metrics.Query) (all []dataQuery, err error) {
	bucket := int64(q.Bucket.Seconds())
	text := strings.TrimSpace(q.Text)
	if !strings.HasPrefix(text, "[") {
		only := dataQuery{ID: "q", Expression: text, Period: bucket}
		return []dataQuery{only}, only.errNoCount(q)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&all); err != nil {
		return nil, fault.Invalid.Errorf("%s is not a list of MetricDataQueries (%w)\nWrite it as for aws cloudwatch get-metric-data.", q.Flag, err)
	}
	returned := 0
	for i := range all {
		one := &all[i]
		period := &one.Period
		if one.MetricStat != nil {
			period = &one.MetricStat.Period
		}
		if one.MetricStat != nil || one.selects() {
			*period = cmp.Or(*period, bucket)
		}
		if *period < 0 || *period > 0 && bucket%*period != 0 {
			return nil, fault.Invalid.Errorf("%s has a period of %ds, which does not fit into a bucket of %s\nSet --source-bucket to a multiple of it.", q.Flag, *period, q.Bucket)
		}
		if err := one.errNoCount(q); err != nil {
			return nil, err
		}
		if one.ReturnData == nil || *one.ReturnData {
			returned++
		}
	}
	if returned == 0 || returned > 1 && q.Use != metrics.Conditions {
		return nil, fault.Invalid.Errorf("%s returns the data of %d queries\nSet \"ReturnData\": false on all but the one to judge.", q.Flag, returned)
	}
	return all, nil
}

// selects reports whether the expression is a query of Metrics Insights. Any other is metric math.
func (d dataQuery) selects() bool {
	return strings.HasPrefix(strings.ToUpper(strings.TrimSpace(d.Expression)), "SELECT")
}

// defaults is true of all metric math, since even a plain errors/requests takes a missing value for 0.
func defaults(query string) bool {
	var all []dataQuery
	if json.Unmarshal([]byte(query), &all) != nil {
		all = []dataQuery{{Expression: query}}
	}
	return slices.ContainsFunc(all, func(d dataQuery) bool { return d.Expression != "" && !d.selects() })
}

func (d dataQuery) errNoCount(q metrics.Query) error {
	switch other := notCount.FindStringSubmatch(quoted.ReplaceAllString(d.Expression, "")); {
	case q.Use != metrics.Counts:
	case d.MetricStat != nil && d.MetricStat.Stat != "Sum" && d.MetricStat.Stat != "SampleCount":
		return fault.Invalid.Errorf("%s gives the statistic %q, which is no count\nUse Sum or SampleCount.", q.Flag, d.MetricStat.Stat)
	case other != nil:
		return fault.Invalid.Errorf("%s has %s, so it gives no count\nUse SUM() or COUNT() alone.", q.Flag, other[1]+other[2])
	}
	return nil
}
