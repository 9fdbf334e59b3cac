package together

import (
	"strings"
	"testing"
	"time"

	"github.com/canary-step/canary-step/test/memory"
)

const (
	watched = "watch: {interval: 30s}\nsteps: [{weight: 50}, {pause: 2m}, {approve: true}]"
	baked   = "bake: {duration: 5m, interval: 30s}\nsteps: [{weight: 50}]"
)

func TestEveryWorkloadIsWatched(t *testing.T) {
	for name, after := range map[string]time.Duration{"pause": time.Minute, "approval": 5 * time.Minute} {
		for _, bad := range []string{api, web} {
			t.Run(name+"/"+bad, func(t *testing.T) {
				inShop(t, func(s shop) {
					run := s.Start(s.line(planWith(watched)), memory.Fault{})
					time.Sleep(after)
					s.Crash(version(bad, "v2"))
					s.says(s.ends(run, 11), "deployment/"+bad, "restarted")
					s.allRun("v1")
				})
			})
		}
	}
}

func TestAWatchedGateOfSeveralWorkloadsIsAnswered(t *testing.T) {
	for answer, tag := range map[string]string{"approve": "v2", "reject": "v1"} {
		inShop(t, func(s shop) {
			run := s.Start(s.line(planWith(watched)), memory.Fault{})
			time.Sleep(5 * time.Minute)
			s.Must(0, answer+" --gate step-3")
			s.ends(run, map[string]int{"reject": 11}[answer])
			s.allRun(tag)
		})
	}
}

func TestWaitAndFinalizeCheckEveryWorkload(t *testing.T) {
	for _, line := range []string{"wait --for 5m --watch", "wait --for approval --watch", "finalize --bake 5m"} {
		inShop(t, func(s shop) {
			s.start("", names()...)
			s.Must(0, "wait --release r1 --for 10s --watch")
			step := s.Start(line+" --release r1 --interval 30s", memory.Fault{})
			time.Sleep(2 * time.Minute)
			s.Crash(version(worker, "v2"))
			s.says(s.ends(step, 11), "deployment/"+worker, "restarted")
			if strings.HasPrefix(line, "wait") {
				s.Must(0, "abort")
			}
			s.allRun("v1")
		})
	}
}

func TestABakeUndoesEveryWorkloadAfterAKillAtEachWriteToARecord(t *testing.T) {
	var saved *memory.Snapshot
	inShop(t, func(s shop) {
		run := s.Start(s.line(planWith(baked)), memory.Fault{})
		time.Sleep(2 * time.Minute)
		run.Kill()
		run.Wait()
		saved = s.Snapshot()
	})
	from(t, saved, func(s shop) {
		s.says(s.Must(0, s.line(planWith(baked))), "passed its bake")
		s.allRun("v2")
	})
	fail := func(s shop, fault memory.Fault, aborted bool) memory.Result {
		run := s.Start(s.line(planWith(baked)), fault)
		time.Sleep(time.Second)
		s.Crash(version(worker, "v2"))
		first := run.Wait()
		if aborted {
			s.Must(0, "abort --release r1")
		} else {
			s.says(s.Must(11, s.line(planWith(baked))), "failed its bake")
		}
		s.allRun("v1")
		return first
	}
	var writes []memory.Write
	from(t, saved, func(s shop) { writes = fail(s, memory.Fault{}, false).Accepted() })
	for _, write := range writes {
		if write.Resource == "configmaps" {
			for _, aborted := range []bool{false, true} {
				from(t, saved, func(s shop) { fail(s, memory.Fault{At: write.Point.Is, Do: memory.KillAfter}, aborted) })
			}
		}
	}
}

func TestABakeThatIsTakenUpUndoesTheWorkloadsThatHadPassedTheirs(t *testing.T) {
	inShop(t, func(s shop) {
		s.start("", names()...)
		s.Must(12, `finalize --release r1 --bake 5s --member {"workload":"deployment/`+web+`","load-path":"/","load-rate":"1","duration":"10s"}`)
		run := s.Start(strings.Replace(s.line(planWith(baked)), "r1", "r2", 1), memory.Fault{})
		time.Sleep(time.Minute)
		s.Crash(version(web, "v2"))
		s.says(s.ends(run, 11), "undone on all")
		s.allRun("v1")
	})
}
