package together

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/canary-step/canary-step/pkg/steps"
	"github.com/canary-step/canary-step/test/memory"
)

// kill is what a command leaves if it dies at one of its writes.
type kill struct {
	name string
	left *memory.Snapshot
}

// killsOf starts a command, and returns the function that waits for it and gives the cluster before and after each of its writes.
func (s shop) killsOf(line string) func(exit int) []kill {
	var mu sync.Mutex
	var kills []kill
	p := s.Start(line, memory.Fault{Each: func(write memory.Write) {
		mu.Lock()
		defer mu.Unlock()
		if left := s.Snapshot(); len(kills) == 0 || !left.Same(kills[len(kills)-1].left) {
			kills = append(kills, kill{fmt.Sprintf("%d %v", len(kills), write), left})
		}
	}})
	return func(exit int) []kill {
		s.ends(p, exit)
		s.t.Logf("%d kills", len(kills))
		return kills
	}
}

// lasting is shop.line for a plan that outlasts the cluster.
func lasting(t *testing.T, plan string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plan.yaml")
	if err := os.WriteFile(path, []byte(plan), 0o600); err != nil {
		t.Fatal(err)
	}
	return "run --release r1 --image v2 -f " + path
}

func after(t *testing.T, kills []kill, sequel string, test func(shop)) {
	t.Helper()
	for _, k := range kills {
		t.Run(k.name+", then "+sequel, func(t *testing.T) {
			t.Parallel()
			from(t, k.left, test)
		})
	}
}

// sweep sweeps the whole namespace.
func (s shop) sweep() {
	s.t.Helper()
	s.ends(s.StartStep(func(ctx context.Context, opts steps.Options) (steps.Result, error) {
		opts.Workload = ""
		return steps.Sweep(ctx, opts)
	}, memory.Fault{}), 0)
}

// phase is that of one workload alone.
func (s shop) phase(name string) string {
	status := s.Must(0, on(name, "status"))
	for _, member := range status.Workloads {
		if member.Workload == "deployment/"+name {
			return member.Phase
		}
	}
	return status.Phase
}

func TestKillsOfARelease(t *testing.T) {
	t.Parallel()
	line := lasting(t, planWith(oneStep+"\nttl: 1m"))
	var kills []kill
	inShop(t, func(s shop) { kills = s.killsOf(line)(0) })
	after(t, kills, "rerun", func(s shop) {
		s.Must(0, line)
		s.allRun("v2")
	})
	after(t, kills, "abort", func(s shop) {
		want := map[bool]string{true: "v2", false: "v1"}[s.phase(web) == "succeeded"]
		s.Must(0, on(api, "abort --release r1"))
		s.allRun(want)
	})
	after(t, kills, "sweep", func(s shop) {
		last := s.phase(web)
		time.Sleep(2 * time.Minute)
		s.sweep()
		s.allRun(map[bool]string{true: "v2", false: "v1"}[last == "promoting" || last == "succeeded"])
	})
}

func TestKillsOfAFailure(t *testing.T) {
	t.Parallel()
	line := lasting(t, planWith("steps: [{weight: 50, verify: {duration: 1m}}]"))
	var kills []kill
	inShop(t, func(s shop) {
		run := s.Start(line, memory.Fault{})
		time.Sleep(20 * time.Second)
		run.Kill()
		recorded := s.killsOf(line)
		time.Sleep(5 * time.Second)
		s.Crash(version(worker, "v2"))
		kills = recorded(11)
	})
	after(t, kills, "rerun", func(s shop) {
		s.Must(11, line)
		s.allRun("v1")
	})
	after(t, kills, "abort", func(s shop) {
		s.Must(0, "abort")
		s.allRun("v1")
	})
}

func TestKillsOfARollbackThatUndoes(t *testing.T) {
	t.Parallel()
	line := lasting(t, planWith(oneStep+"\nttl: 1m"))
	var kills []kill
	inShop(t, func(s shop) {
		s.Start(line, memory.Fault{At: promoting(web), Do: memory.KillAfter}).Wait()
		kills = s.killsOf("abort")(0)[1:] // Before its first write, there is no rollback.
	})
	after(t, kills, "run", func(s shop) {
		s.Must(13, line)
		s.allRun("v1")
	})
	after(t, kills, "abort", func(s shop) {
		s.Must(0, on(worker, "abort"))
		s.allRun("v1")
	})
	after(t, kills, "sweep", func(s shop) {
		time.Sleep(2 * time.Minute)
		s.sweep()
		s.allRun("v1")
	})
}

func TestAnAbortOvertakesEachWriteOfThePromotion(t *testing.T) {
	t.Parallel()
	var saved *memory.Snapshot
	var writes []memory.Write
	inShop(t, func(s shop) {
		s.start("", names()...)
		saved = s.Snapshot()
		writes = s.Must(0, "finalize --release r1 --settle 1s").Accepted()
	})
	for _, write := range writes {
		if write.Resource != "configmaps" && write.Resource != "deployments" {
			continue
		}
		t.Run(strings.ReplaceAll(write.Point.String(), "/", " "), func(t *testing.T) {
			t.Parallel()
			from(t, saved, func(s shop) {
				stalled := s.Start("finalize --release r1 --settle 1s", memory.Fault{At: write.Point.Is, Do: memory.Hold})
				stalled.Reached()
				s.Must(0, "abort")
				stalled.Release()
				s.ends(stalled, 13)
				s.allRun("v1")
			})
		})
	}
}
