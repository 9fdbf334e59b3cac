package together

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/canary-step/canary-step/test/memory"
)

func TestANewVersionMeetsEveryGateBesideAnOlderCanary(t *testing.T) {
	inShop(t, func(s shop) {
		line := s.line(planWith("steps: [{weight: 50, approve: true}, {weight: 100, pause: 10m}]"))
		older := s.Start(line, memory.Fault{})
		time.Sleep(time.Minute)
		s.Must(0, "approve")
		time.Sleep(time.Minute)
		newer := s.Start(strings.Replace(line, "--release r1", "--release r2 --supersede --image deployment/worker="+memory.Image("worker-v3"), 1), memory.Fault{})
		if s.ends(older, 13); newer.EndsWithin(time.Hour) {
			s.t.Fatalf("the worker is at %s with no approval", s.tag(worker))
		}
		s.canariesGet("50%")
		s.Must(0, "approve --release r2 --gate step-1")
		s.ends(newer, 0)
	})
}

func TestNoKillLetsFinalizePastTheLastGate(t *testing.T) {
	var kills []kill
	inShop(t, func(s shop) {
		killed := s.killsOf(s.line(planWith(gated + "\napprovalTimeout: 1m")))
		kills = killed(11)
	})
	after(t, kills, "finalize", func(s shop) {
		if result := s.Run("finalize --release r1"); result.Exit == 0 {
			s.t.Errorf("nobody approved: %s", result.Message)
		}
	})
}

func TestUndoTakesBackTheWholeLastPromotion(t *testing.T) {
	next := strings.NewReplacer("--release r1", "--release r2", "--image v2", "--image v3")
	for name, c := range map[string]struct {
		since      func(s shop, line string)
		undo, want string
	}{
		"after a release that failed": {func(s shop, line string) {
			s.SetReady(version(worker, "v3"), false)
			s.Must(14, next.Replace(line)+" --timeout 30s")
		}, "undo", "v1"},
		"after a release that changed nothing": {func(s shop, line string) {
			s.Must(0, strings.Replace(line, "--release r1", "--release r2", 1))
		}, "undo", "v1"},
		"under an id of its own": {func(shop, string) {}, "undo --release other", "v1"},
		"by a workload that did not change": {func(s shop, line string) {
			s.Must(0, next.Replace(line)+" --image deployment/api="+memory.Image("api-v2"))
		}, "undo", "v2"},
	} {
		t.Run(name, func(t *testing.T) {
			inShop(t, func(s shop) {
				line := s.line(planWith(oneStep))
				s.Must(0, line)
				c.since(s, line)
				s.Must(0, on(api, c.undo))
				if again := s.Must(0, on(api, c.undo)); len(again.Writes) > 0 {
					s.t.Errorf("a second undo wrote: %s", again.Message)
				}
				s.allRun(c.want)
			})
		})
	}
}

func TestAShorterListLeavesNoCanaryBehind(t *testing.T) {
	inShop(t, func(s shop) {
		s.start("", names()...)
		shorter := regexp.MustCompile(`.*deployment/api.*\n`).ReplaceAllString(planWith(oneStep), "")
		s.Must(0, strings.Replace(s.line(shorter), "--release r1", "--release r2 --supersede", 1))
		if traffic := s.Traffic(version(api, "v2")); traffic != "" {
			s.t.Errorf("the API's canary still gets %s", traffic)
		}
	})
}

func TestWhatSuitsOnlySomeWorkloadsWritesNothing(t *testing.T) {
	for name, line := range map[string]string{"max-surge": "finalize --max-surge 1", "rollback": on(worker, "scale-batch --release r1 --rollback --replicas 1")} {
		t.Run(name, func(t *testing.T) {
			inShop(t, func(s shop) {
				s.start("--style surge", api)
				s.start("--style partition", worker, web)
				if result := s.Run(line); result.Exit != 10 || len(result.Writes) > 0 {
					s.t.Errorf("exit %d after %d writes: %s", result.Exit, len(result.Writes), result.Message)
				}
			})
		})
	}
}
