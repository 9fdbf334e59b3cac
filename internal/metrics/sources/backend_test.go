package sources

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/metrics/hostedtest"
)

const secret = "hunter2-s3cret"

var query = metrics.Query{Flag: "--query", Text: "m", From: time.Unix(1700000040, 0), To: time.Unix(1700000100, 0), Bucket: time.Minute}

// backend is one entry of the list, under test. Its folder's testdata has what its server answers, in files whose
// names start with:
//
//	values       two series, of 0.25 and 3
//	empty        no series
//	nan          a value that is not a number
//	no-value     a series whose value is null or left out
//	partial      values that the server marks as incomplete
//	echo         ECHO wherever the server's text can reach the user
//	raw-counts   for a Counter: pod "a" at 5 and, 15s later, at 8, from Unix time 1700000000
//	raw-partial  for a Counter: the same, marked as incomplete
type backend struct {
	metrics.Backend
	t *testing.T
}

func each(t *testing.T, test func(*testing.T, backend)) {
	for _, b := range All() {
		t.Run(b.Name, func(t *testing.T) { test(t, backend{b, t}) })
	}
}

// eachByURL is each for the backends that take a URL and the credentials of a Config. The hosted ones take variables.
func eachByURL(t *testing.T, test func(*testing.T, backend)) {
	for _, b := range All() {
		if b.Delay == 0 {
			t.Run(b.Name, func(t *testing.T) { test(t, backend{b, t}) })
		}
	}
}

func (b backend) answers(kind string) (bodies []string) {
	b.t.Helper()
	pattern := filepath.Join("..", b.Name, "testdata", kind+"*")
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		b.t.Fatalf("no file matches %s", pattern)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			b.t.Fatal(err)
		}
		bodies = append(bodies, string(data))
	}
	return bodies
}

// config leads to a server of the test's own.
func (b backend) config(handler http.HandlerFunc) metrics.Config {
	address := b.serve(handler)
	if b.Delay > 0 {
		hostedtest.Setenv(b.t, address)
		address = strings.TrimPrefix(hostedtest.Sources()[b.Name], b.Name+"/")
	}
	return metrics.Config{Flag: "--source", Address: address}
}

func (b backend) serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	b.t.Cleanup(server.Close)
	return server.URL
}

func (b backend) open(config metrics.Config) metrics.Source {
	b.t.Helper()
	source, err := Open(b.Name, config)
	if err != nil {
		b.t.Fatal(err)
	}
	return source
}

func (b backend) query(handler http.HandlerFunc) (metrics.Result, error) {
	return b.open(b.config(handler)).Query(b.t.Context(), query)
}

func (b backend) file(content string) string {
	path := filepath.Join(b.t.TempDir(), secret)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		b.t.Fatal(err)
	}
	return path
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}
