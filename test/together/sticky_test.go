package together

import (
	"testing"
	"time"

	"github.com/canary-step/canary-step/test/memory"
)

func TestWorkloadsOnOneRouteAreStickyAndKeepTheirMatch(t *testing.T) {
	const plan = "style: surge\nsticky: true\nkeepMatch: true\n" +
		"steps: [{replicas: 1, match: {headers: {a: b}}}, {weight: 20}, {weight: 50, verify: {duration: 2s}, approve: true}]"
	for answer, want := range map[string]struct {
		exit int
		tag  string
	}{"approve": {0, "v2"}, "reject": {11, "v1"}} {
		inShop(t, func(s shop) {
			run := s.Start(s.line(planWith(plan)), memory.Fault{})
			if run.EndsWithin(time.Minute) {
				s.t.Fatalf("the run ended before its gate: %s", run.Wait().Message)
			}
			for _, name := range []string{api, web} {
				if got := s.Must(0, on(name, "status")).Routes[0].Traffic; got != "50% (sticky) or header a=b" {
					s.t.Errorf("%s has %s", name, got)
				}
			}
			s.Must(0, on(web, answer))
			if result := run.Wait(); result.Exit != want.exit {
				s.t.Fatalf("after %s, got exit %d: %s", answer, result.Exit, result.Message)
			}
			s.allRun(want.tag)
		})
	}
}
