// Package cloudwatch reads metrics by CloudWatch's GetMetricData, in its JSON protocol.
package cloudwatch

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/metrics/credentials"
	"github.com/canary-step/canary-step/internal/safehttp"
)

const access = "Check the AWS credentials. They need the action cloudwatch:GetMetricData."

var regionSyntax = regexp.MustCompile(`^[a-z]{2}(-[a-z]+)+-\d+$`)

// Backend takes a region as its address, or else AWS_REGION.
func Backend() metrics.Backend {
	return metrics.Backend{Name: "cloudwatch", Open: open, Delay: 3 * time.Minute, Defaults: defaults, Check: func(q metrics.Query) error {
		_, err := parse(q)
		return err
	}}
}

type source struct{ metrics.Service }

func open(c metrics.Config) (metrics.Source, error) {
	region := strings.TrimSpace(cmp.Or(c.Address, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")))
	if !regionSyntax.MatchString(region) {
		refusal := fault.Invalid.Errorf("%s names no region of AWS\nWrite it as cloudwatch/eu-west-1, or set AWS_REGION.", c.Flag)
		if c.Address == "" {
			return metrics.Unset{Refusal: refusal}, nil
		}
		return nil, refusal
	}
	usual := "https://monitoring." + region + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		usual += ".cn"
	}
	base, err := metrics.Endpoint("AWS_ENDPOINT_URL_CLOUDWATCH", cmp.Or(os.Getenv("AWS_ENDPOINT_URL"), usual))
	if err != nil {
		return nil, err
	}
	client := metrics.NewSignedClient(base, credentials.ForAWS("monitoring", region))
	return &source{metrics.Service{Client: client, Name: "CloudWatch", Access: access, Status: status}}, nil
}

// status tells apart what AWS answers with 400.
func status(given int, body []byte) int {
	switch {
	case given == http.StatusBadRequest && bytes.Contains(body, []byte("Throttling")):
		return http.StatusTooManyRequests
	case given == http.StatusBadRequest && bytes.Contains(body, []byte("AccessDenied")):
		return http.StatusForbidden
	}
	return given
}

type answer struct {
	MetricDataResults []series
	NextToken         string
	Messages          []message
}

type message struct{ Code, Value string }

type series struct {
	ID                string `json:"Id"`
	Label, StatusCode string
	// Timestamps are in seconds.
	Timestamps []float64
	Values     []*float64
	Messages   []message
}

func (s *source) Query(ctx context.Context, q metrics.Query) (metrics.Result, error) {
	queries, err := parse(q)
	if err != nil {
		return metrics.Result{}, err
	}
	return metrics.Ask(ctx, &s.Service, metrics.Request{
		Flag: q.Flag, URL: s.Client.Base,
		Header: http.Header{"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {"GraniteServiceVersion20100801.GetMetricData"}},
		Body:   map[string]any{"MetricDataQueries": queries, "StartTime": q.From.Unix(), "EndTime": q.To.Unix()},
	}, func(a answer, hidden safehttp.Secrets) (metrics.Result, error) { return a.read(q, hidden) })
}

func (a answer) read(q metrics.Query, hidden safehttp.Secrets) (result metrics.Result, err error) {
	if len(a.Messages) > 0 {
		return result, metrics.TransientError("the result may be partial, as CloudWatch warns: " + hidden.Scrub(a.Messages[0].Code+": "+a.Messages[0].Value))
	}
	var all []any
	for _, one := range a.MetricDataResults {
		labels := hidden.Scrub(cmp.Or(one.Label, one.ID))
		switch {
		case one.StatusCode == "Forbidden":
			return result, fault.Invalid.Errorf("CloudWatch forbids reading %s\n%s", labels, access)
		case one.StatusCode != "Complete", a.NextToken != "", len(one.Values) != len(one.Timestamps):
			return result, metrics.TransientError("CloudWatch's result for " + labels + " is partial")
		}
		for _, said := range one.Messages {
			if said.Code != "ArithmeticError" {
				return result, metrics.TransientError("CloudWatch's result for " + labels + " may be partial: " + hidden.Scrub(said.Code+": "+said.Value))
			}
		}
		values := []float64{}
		for i, value := range one.Values {
			if at := time.Unix(int64(one.Timestamps[i]), 0); value != nil && !at.Before(q.From) && at.Before(q.To) {
				values, result.Samples = append(values, *value), append(result.Samples, metrics.Sample{Labels: labels, Value: *value, At: at})
			}
		}
		// A division by zero leaves its point out.
		if len(values) == 0 && len(a.MetricDataResults) > 1 || len(one.Messages) > 0 {
			result.Samples = append(result.Samples, metrics.Sample{Labels: labels, Value: math.NaN(), At: q.From})
		}
		all = append(all, map[string]any{"Id": one.ID, "Label": labels, "Values": values})
	}
	if len(result.Samples) > 0 {
		result.Values = []any{all}
	}
	return result, nil
}
