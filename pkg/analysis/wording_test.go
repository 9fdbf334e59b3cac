package analysis

import (
	"testing"
	"time"

	"github.com/canary-step/canary-step/internal/stats"
)

func TestAFailedComparisonReadsAsASentence(t *testing.T) {
	const counts = "35% of its requests failed (50 of 143)"
	for _, tc := range []struct{ check, incomparable, want string }{
		{"errors", "", counts + ", against 0% for stable (0 of 623)"},
		{"api/errors", "", counts + ", against 0% for stable (0 of 623), in check api/errors"},
		{"errors", "matched", counts + "; that is beyond the limit of 5%"},
	} {
		found := &Comparison{Canary: Counts{143, 50}, Stable: Counts{623, 0}, Summary: "that is beyond the limit of 5%"}
		detail := countsOf(found, Subject{Incomparable: tc.incomparable}, "failed") + "; " + found.Summary
		if got := failure(Finding{Check: tc.check, Detail: detail, Comparison: found}); got != tc.want {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}

func TestTooFewRequestsAreSaidAsATime(t *testing.T) {
	periods := []Period{{End: 10 * sec, WarmUp: true}, {End: 100 * sec}}
	j := stats.Judgement{Canary: stats.Counts{Requests: 90}, Stable: stats.Counts{Requests: 900}, Needed: 3200}
	for window, want := range map[time.Duration]string{
		100 * sec: "at 1 request a second this needs about 55 minutes, and --duration is 1m40s. " +
			"Raise it or the weight, widen --margin, or add --on-inconclusive approve; --load-path in its place needs no traffic",
		time.Hour: "at 1 request a second this needs about 55 minutes",
	} {
		since := time.Now().Add(-100 * sec)
		if got := shortOf(j, Subject{Since: since, Until: since.Add(window)}, periods, "the weight"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := shortOf(j, Subject{}, []Period{periods[0], {End: 10*sec + time.Millisecond}}, "the weight"); got != "it is too early to say how long this needs" {
		t.Errorf("a moment after the warm-up, got %q", got)
	}
}
