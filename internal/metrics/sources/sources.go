// Package sources lists the backends that checks can read metrics from.
package sources

import (
	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/metrics/cloudwatch"
	"github.com/canary-step/canary-step/internal/metrics/datadog"
	"github.com/canary-step/canary-step/internal/metrics/newrelic"
	"github.com/canary-step/canary-step/internal/metrics/prometheus"
)

// All returns every backend. The contract suite runs over this list.
func All() []metrics.Backend {
	return []metrics.Backend{
		{Name: "prometheus", Open: prometheus.Open},
		datadog.Backend(),
		newrelic.Backend(),
		cloudwatch.Backend(),
	}
}

// Open returns a source of the named backend.
func Open(name string, config metrics.Config) (metrics.Source, error) {
	for _, backend := range All() {
		if backend.Name == name {
			return backend.Open(config)
		}
	}
	return nil, fault.Invalid.Errorf("there is no source of metrics named %q", name)
}
