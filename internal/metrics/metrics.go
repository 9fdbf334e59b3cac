// Package metrics is the contract between the checks and a store of metrics. Each backend is a subfolder, and package
// sources lists them and tests them all against this contract.
package metrics

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/common/model"
)

// Backend is one kind of source. Name is also its folder.
type Backend struct {
	Name string
	// Open refuses what can be seen to be wrong without using the network.
	Open func(Config) (Source, error)
	// Delay is how long a hosted service may take to have all the data of a moment. It is zero for the others.
	Delay time.Duration
	// List writes names as a list in the service's language. It is nil if that has none.
	List func(names []string) string
	// Check refuses a query that can be seen to be wrong without using the network. Defaults reports whether a query gets
	// a zero for what the service does not find. A hosted service has both.
	Check    func(Query) error
	Defaults func(query string) bool
}

// Config is the way to one source.
type Config struct {
	// Flag gave Address. Errors name the other fields by flags that start with it, such as Flag+"-ca".
	Flag, Address string
	Headers       []string // NAME=VALUE

	TokenFile, User, PasswordFile string
	CAFile, CertFile, KeyFile     string
	// Auth is "sigv4" or "google", for a cloud's own credentials.
	Auth string
	// TokenURL is an OAuth2 server's, to which User and PasswordFile then go as the client's id and secret.
	TokenURL string
	// APIServer gives the URL of the cluster's API server, and a transport that adds its credentials. It may be nil.
	APIServer func() (*url.URL, http.RoundTripper, error)
}

// Query is text in a source's own language, and the flag that errors about it name.
type Query struct {
	Flag, Text string
	// From and To are the time that a hosted service is asked about: whole Buckets, without the moment To.
	From, To time.Time
	Bucket   time.Duration
	// Use says what the answer is for.
	Use Use
}

// Use is what a check does with an answer.
type Use int

const (
	// Bounds takes each number for a value of its own.
	Bounds Use = iota
	// Conditions takes the answer's Values.
	Conditions
	// Counts adds the numbers up by their times.
	Counts
)

// Source serves thresholds. It is safe for concurrent use.
//
// No data is a Result with no samples, never a zero. An answer that may be partial is a TransientError, as is any fault
// that may go away. A mistake of the user's is fault.Invalid. Once ctx ends, the error is ctx.Err(). No text that a
// Source returns holds a credential, and it follows no redirect.
type Source interface {
	Query(ctx context.Context, q Query) (Result, error)
}

// Result is the current value of each series that a query gave.
type Result struct {
	Samples []Sample
	// Hints are the server's remarks on the query.
	Hints string
	// Values are the answer as conditions see it. They must hold for each.
	Values []any
	// Scrub makes text that was made from Values safe to print. It is nil if they are only numbers.
	Scrub func(string) string
}

// Sample is one series. Its labels are for printing, and empty for a scalar. Its value may be NaN or infinite.
type Sample struct {
	Labels string
	Value  float64
	// At is the start of the time that a hosted service gave the value for.
	At time.Time
}

// Counter is a Source that takes PromQL and gives raw samples, which comparisons need. Source's rules hold for it too.
type Counter interface {
	Source
	// Counts returns the stored samples of a selector's series. It may begin up to a second before from.
	Counts(ctx context.Context, selector Query, from, to time.Time) ([]Series, error)
	// Labels returns the label sets of an instant query's series, as of now whatever the server's lag. The query is ours,
	// so a refusal of it is transient.
	Labels(ctx context.Context, query string) ([]model.Metric, error)
	// Clock returns the server's clock, by which samples are dated.
	Clock(ctx context.Context) (Clock, error)
}

// Series is the stored samples of one counter or native histogram.
type Series struct {
	Labels model.Metric
	Points []Point
}

// Point is one stored sample. Histogram is set for a native histogram, whose count is Value.
type Point struct {
	At        time.Time
	Value     float64
	Histogram *Histogram
}

// Histogram has the buckets of a native histogram that are not empty.
type Histogram struct{ Buckets []Bucket }

// Bucket counts the observations between two edges.
type Bucket struct{ Lower, Upper, Count float64 }

// Clock is a server's.
type Clock struct {
	// Offset is its time less ours.
	Offset time.Duration
	// Lag is how far back it evaluates an instant query. VictoriaMetrics does that, and dates the result now.
	Lag time.Duration
}
