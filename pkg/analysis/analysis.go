// Package analysis judges a canary: it runs checks on a schedule and comes to a verdict. It knows nothing of Kubernetes.
package analysis

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Verdict is the result of one measurement by one check, or of a whole run.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive" // too little or no data
	Skipped      Verdict = "skipped"      // nothing to judge; counts neither for nor against
)

// Subject is the release under test at the time of one measurement. Its first fields are the placeholders of queries and URLs.
type Subject struct {
	Namespace, Workload, Release   string
	StableService, CanaryService   string
	StableRevision, CanaryRevision string
	CanaryPods, StablePods         []string
	Weight                         int

	// Since and Until bound the window that comparisons judge.
	Since, Until time.Time
	// Shortest is how much of it their data must cover for a pass before Until.
	Shortest time.Duration
	// Incomparable says why the stable pods are no fair baseline, if they are not.
	Incomparable string
	// Shared is true if a Service, and not a route, chooses who gets a request.
	Shared bool
	// Tolerated is how many of the new pods may be without data.
	Tolerated int

	// Pods is for a load check, which calls it from its own goroutines, also between measurements.
	Pods func() Pods

	// measured is when the measurement began.
	measured time.Time
	// trial is true before the release, while the stable pods stand in for the new ones.
	trial bool
}

// Watcher is a run's view of the cluster. An error from either method ends the run.
type Watcher interface {
	// Observe is called before each measurement. It gives the current pods, and findings of its own such as their health.
	Observe(ctx context.Context) (Subject, []Finding, error)
	// Wait sleeps for d. It may return early when the cluster changed for the worse.
	Wait(ctx context.Context, d time.Duration) error
}

// APIServer gives the way to the Services of a cluster from outside it: a URL, and a transport that adds the credentials.
type APIServer func() (*url.URL, http.RoundTripper, error)

// Outcome is how a run ended. Findings are those of its last measurement.
type Outcome struct {
	Verdict  Verdict
	Message  string
	Findings []Finding
	Looks    []Look
}

// Look is one measurement: what a run saw at one time since its start.
type Look struct {
	At       time.Duration
	Findings []Finding
	// Stage is for a caller that keeps the measurements of several runs together. Run leaves it zero.
	Stage int
}
