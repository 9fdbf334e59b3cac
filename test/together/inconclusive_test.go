package together

import (
	"testing"
	"time"

	"github.com/canary-step/canary-step/test/memory"
)

// The cluster in memory has no way to a pod, so every workload's load check is inconclusive.
func TestEachInconclusiveWorkloadNeedsItsOwnAnswer(t *testing.T) {
	const plan = "steps: [{weight: 50, verify: {loadPath: /, loadRate: 1, duration: 2s, onInconclusive: approve}}]"
	for last, want := range map[string]struct {
		exit int
		tag  string
	}{"approve": {0, "v2"}, "reject": {11, "v1"}} {
		inShop(t, func(s shop) {
			run := s.Start(s.line(planWith(plan)), memory.Fault{})
			for _, answer := range [][2]string{{worker, "approve"}, {api, "approve"}, {web, last}} {
				if run.EndsWithin(time.Minute) {
					s.t.Fatalf("the run ended without an answer for %s: %s", answer[0], run.Wait().Message)
				}
				s.Must(0, on(answer[0], answer[1]+" --gate "+s.Must(0, on(answer[0], "status")).Gate))
			}
			if result := run.Wait(); result.Exit != want.exit {
				s.t.Fatalf("after %s, got exit %d: %s", last, result.Exit, result.Message)
			}
			s.allRun(want.tag)
		})
	}
}
