package analysis

import (
	"slices"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
)

// Spec describes the checks of a run. A zero field is "not given". Release records hold digests of its JSON.
type Spec struct {
	// Name tells these checks from others of their kinds.
	Name string `json:"name,omitempty"`

	Prometheus string   `json:"prometheus,omitempty"`
	Query      string   `json:"query,omitempty"`
	Max        *float64 `json:"max,omitempty"`
	Min        *float64 `json:"min,omitempty"`

	// Preset names a proxy, whose metrics stand in for the selectors and series that are not given.
	Preset string `json:"preset,omitempty"`
	// Requests and Errors select counters, and Latency a histogram, of which SlowerThan is a bucket's edge.
	Requests   string        `json:"requests,omitempty"`
	Errors     string        `json:"errors,omitempty"`
	Latency    string        `json:"latency,omitempty"`
	SlowerThan time.Duration `json:"slowerThan,omitempty"`
	// PodLabel has the pod's name. For a proxy's series, CanarySeries and StableSeries are matchers in its place.
	PodLabel     string `json:"podLabel,omitempty"`
	CanarySeries string `json:"canarySeries,omitempty"`
	StableSeries string `json:"stableSeries,omitempty"`
	// Margin and FailMargin are written as 1.5x+0.5%, and Limit as 5%.
	Margin     string         `json:"margin,omitempty"`
	FailMargin string         `json:"failMargin,omitempty"`
	Limit      string         `json:"limit,omitempty"`
	Alpha      float64        `json:"alpha,omitempty"`
	WarmUp     *time.Duration `json:"warmUp,omitempty"`

	PrometheusTokenFile    string   `json:"prometheusTokenFile,omitempty"`
	PrometheusCA           string   `json:"prometheusCA,omitempty"`
	PrometheusCert         string   `json:"prometheusCert,omitempty"`
	PrometheusKey          string   `json:"prometheusKey,omitempty"`
	PrometheusUser         string   `json:"prometheusUser,omitempty"`
	PrometheusPasswordFile string   `json:"prometheusPasswordFile,omitempty"`
	PrometheusHeaders      []string `json:"prometheusHeaders,omitempty"` // K=V

	ProbeURL     string   `json:"probeURL,omitempty"`
	ProbeHost    string   `json:"probeHost,omitempty"`
	ProbeHeaders []string `json:"probeHeaders,omitempty"` // K=V
	ExpectStatus string   `json:"expectStatus,omitempty"` // "200", "2xx" (the default) or "200,204"
	ExpectBody   string   `json:"expectBody,omitempty"`   // a substring

	Webhook        string   `json:"webhook,omitempty"`
	WebhookHeaders []string `json:"webhookHeaders,omitempty"` // K=V

	Load Load `json:"load,omitzero"`
}

// named is what findings call one of the spec's checks.
func (s Spec) named(kind string) string {
	if s.Name == "" {
		return kind
	}
	return s.Name + "/" + kind
}

// finds reports whether the spec names a Prometheus and nothing to read from it, so that the usual metrics are compared.
func (s Spec) finds() bool {
	return s.Prometheus != "" && s.Preset+s.Query+s.Requests+s.Errors+s.Latency == ""
}

// complete refuses an option that lacks its partner. Ignoring it would pass a release on fewer checks than were meant.
func (s Spec) complete() error {
	prometheus, query, probe := s.Prometheus != "", s.Query != "", s.ProbeURL != ""
	const comparison = "--requests and --errors, or --latency"
	compares := s.Requests != "" || s.Latency != "" || s.finds()
	for _, rule := range []struct {
		flag  string
		given bool
		needs string
		met   bool
	}{
		{"--preset", s.Preset != "", "--prometheus URL", prometheus},
		{"--query", query, "--prometheus URL", prometheus},
		{"--requests", s.Requests != "", "--errors SELECTOR", s.Errors != ""},
		{"--errors", s.Errors != "", "--requests SELECTOR", s.Requests != ""},
		{"--requests", s.Requests != "", "--prometheus URL", prometheus},
		{"--latency", s.Latency != "", "--slower-than DURATION", s.SlowerThan != 0},
		{"--slower-than", s.SlowerThan != 0, "--latency HISTOGRAM", s.Latency != "" || s.finds()},
		{"--latency", s.Latency != "", "--prometheus URL", prometheus},
		{"--pod-label", s.PodLabel != "", comparison + ", without --canary-series", compares && s.CanarySeries == ""},
		{"--canary-series", s.CanarySeries != "", comparison, compares && !s.finds()},
		{"--canary-series", s.CanarySeries != "", "--stable-series MATCHERS", s.StableSeries != ""},
		{"--stable-series", s.StableSeries != "", "--canary-series MATCHERS", s.CanarySeries != ""},
		{"--margin", s.Margin != "", comparison, compares},
		{"--fail-margin", s.FailMargin != "", comparison, compares},
		{"--limit", s.Limit != "", comparison, compares},
		{"--alpha", s.Alpha != 0, comparison, compares},
		{"--warm-up", s.WarmUp != nil, comparison, compares},
		{"--query", query, "--max or --min", s.Max != nil || s.Min != nil},
		{"--max", s.Max != nil, "--query PROMQL", query},
		{"--min", s.Min != nil, "--query PROMQL", query},
		{"--prometheus-token-file", s.PrometheusTokenFile != "", "--prometheus URL", prometheus},
		{"--prometheus-ca", s.PrometheusCA != "", "--prometheus URL", prometheus},
		{"--prometheus-cert", s.PrometheusCert != "", "--prometheus URL", prometheus},
		{"--prometheus-user", s.PrometheusUser != "", "--prometheus URL", prometheus},
		{"--prometheus-header", len(s.PrometheusHeaders) > 0, "--prometheus URL", prometheus},
		{"--prometheus-cert", s.PrometheusCert != "", "--prometheus-key FILE", s.PrometheusKey != ""},
		{"--prometheus-key", s.PrometheusKey != "", "--prometheus-cert FILE", s.PrometheusCert != ""},
		{"--prometheus-user", s.PrometheusUser != "", "--prometheus-password-file FILE", s.PrometheusPasswordFile != ""},
		{"--prometheus-password-file", s.PrometheusPasswordFile != "", "--prometheus-user NAME", s.PrometheusUser != ""},
		{"--probe-host", s.ProbeHost != "", "--probe-url URL", probe},
		{"--probe-header", len(s.ProbeHeaders) > 0, "--probe-url URL", probe},
		{"--expect-status", s.ExpectStatus != "", "--probe-url URL", probe},
		{"--expect-body", s.ExpectBody != "", "--probe-url URL", probe},
		{"--webhook-header", len(s.WebhookHeaders) > 0, "--webhook URL", s.Webhook != ""},
	} {
		if rule.given && !rule.met {
			return fault.Invalid.Errorf("%s does nothing alone\nAdd %s, or leave it out.", rule.flag, rule.needs)
		}
	}
	return nil
}

// queries returns the spec without its probe and webhook: the part that can be tried before there are new pods.
func (s Spec) queries() Spec {
	s = s.withoutLoad()
	s.ProbeURL, s.ProbeHost, s.ProbeHeaders, s.ExpectStatus, s.ExpectBody = "", "", nil, "", ""
	s.Webhook, s.WebhookHeaders = "", nil
	if s.NeedsIsolation() {
		s = s.withPreset()
		s.CanarySeries = s.StableSeries // The proxy has no series of the new pods yet.
	}
	return s
}

// Uses returns the flag whose text has a placeholder, such as CanaryService, or "" if none has.
func (s Spec) Uses(placeholder string) string {
	for _, given := range [][2]string{
		{"--query", s.Query},
		{"--requests", s.Requests},
		{"--errors", s.Errors},
		{"--latency", s.Latency},
		{"--canary-series", s.CanarySeries},
		{"--stable-series", s.StableSeries},
		{"--probe-url", s.ProbeURL},
		{"--webhook", s.Webhook},
	} {
		if t, _ := parseTemplate(given[0], given[1]); slices.ContainsFunc(t.slots, func(s slot) bool { return s.name == placeholder }) {
			return given[0]
		}
	}
	return ""
}

// Essence returns the spec without the way to Prometheus and the credentials, which may differ from one try to the next.
func (s Spec) Essence() Spec {
	if s.finds() {
		s.Preset = "usual" // Otherwise it would be taken for a spec without Prometheus.
	}
	s.Prometheus, s.PrometheusHeaders, s.PrometheusUser, s.WebhookHeaders = "", nil, "", nil
	s.PrometheusTokenFile, s.PrometheusPasswordFile, s.PrometheusCA, s.PrometheusCert, s.PrometheusKey = "", "", "", "", ""
	s.ProbeHeaders = slices.DeleteFunc(slices.Clone(s.ProbeHeaders), func(h string) bool { return strings.HasPrefix(strings.ToLower(h), "authorization=") })
	return s
}
