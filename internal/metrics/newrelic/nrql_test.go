package newrelic

import (
	"testing"
	"time"

	"github.com/canary-step/canary-step/internal/metrics"
)

func TestAQueryGetsItsTimesAndACountOfItsEvents(t *testing.T) {
	const events, times = " count(*) AS 'canaryStepEvents',", "\nSINCE 60000 UNTIL 120000"
	for given, want := range map[string]string{
		"SELECT max(a) FROM T":                                     "SELECT" + events + " max(a) FROM T" + times,
		"FROM T select max(a) -- since ever":                       "FROM T select" + events + " max(a) -- since ever" + times,
		"FROM (SELECT sum(a) AS s FROM T FACET b) SELECT max(s)":   "FROM (SELECT sum(a) AS s FROM T FACET b) SELECT" + events + " max(s)" + times,
		"/* SELECT */ SELECT max(a) FROM T WHERE u = '//é FACET '": "/* SELECT */ SELECT" + events + " max(a) FROM T WHERE u = '//é FACET '" + times,
		"SELECT max(`until`) FROM T FACET pod":                     "SELECT max(`until`) FROM T FACET pod" + times + " LIMIT MAX",
		"SELECT max(job.since) FROM T FACET pod LIMIT 3":           "SELECT max(job.since) FROM T FACET pod LIMIT 3" + times,
	} {
		q := metrics.Query{Text: given, From: time.Unix(60, 0), To: time.Unix(120, 0)}
		if got, err := timed(q), check(q); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
