package steps_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/steps"
	"github.com/canary-step/canary-step/test/memory"
)

// listener gathers the notices of a cluster's steps.
type listener struct {
	*memory.Cluster
	heard []string
}

func (l *listener) start(step memory.Step, fault memory.Fault) *memory.Process {
	return l.StartStep(func(ctx context.Context, opts steps.Options) (steps.Result, error) {
		opts.Release, opts.Notify = "r1", func(n steps.Notice) {
			l.heard = append(l.heard, strings.Join(slices.Concat([]string{n.Event, n.Outcome, n.Message}, n.Commands), "|"))
		}
		return step(ctx, opts)
	}, fault)
}

func (l *listener) hasHeard(t *testing.T, want ...string) {
	t.Helper()
	if !slices.EqualFunc(l.heard, want, strings.HasPrefix) {
		t.Errorf("heard\n%s\nwant\n%s", strings.Join(l.heard, "\n"), strings.Join(want, "\n"))
	}
}

func gatedRun(version string) memory.Step {
	return func(ctx context.Context, opts steps.Options) (steps.Result, error) {
		return steps.Run(ctx, opts, steps.Plan{ID: "plan", Stages: []steps.Stage{{
			Batch:  steps.Batch{Source: steps.Source{Images: []string{memory.Image(version)}}, Weight: new(50)},
			Verify: &steps.Verification{Schedule: analysis.Schedule{Duration: 10 * time.Second}}, Approve: true, ApprovalTimeout: time.Hour,
		}}})
	}
}

const (
	heardStart = "started||has started, with app=registry.example.com/app:v2"
	heardPass  = "verdict|pass|has the verdict pass at step 1"
	gateFlags  = " -n shop --workload deployment/echoserver --release r1 --gate step-1"
	heardGate  = "approval||waits for approval at gate step-1, for 1h0m0s|canary-step approve" + gateFlags + "|canary-step reject" + gateFlags
)

func TestEachEventIsToldOnceWhateverIsRunAgain(t *testing.T) {
	memory.Test(t, memory.App{}, func(t *testing.T, c *memory.Cluster) {
		l := &listener{Cluster: c}
		for range 3 {
			run := l.start(gatedRun("v2"), memory.Fault{})
			time.Sleep(time.Minute)
			run.Kill()
			run.Wait()
		}
		l.hasHeard(t, heardStart, heardPass, heardGate)
		c.Must(0, "freeze")
		c.Must(0, "unfreeze")
		c.Must(0, strings.TrimPrefix(strings.Split(l.heard[2], "|")[3], "canary-step "))
		for range 2 {
			l.start(gatedRun("v2"), memory.Fault{}).Wait()
		}
		l.hasHeard(t, heardStart, heardPass, heardGate, "ended|succeeded|is promoted")
	})
}

func TestAFailureIsToldWithItsCause(t *testing.T) {
	memory.Test(t, memory.App{}, func(t *testing.T, c *memory.Cluster) {
		l := &listener{Cluster: c}
		run := l.start(gatedRun("v2"), memory.Fault{})
		time.Sleep(5 * time.Second)
		c.Crash("v2")
		run.Wait()
		l.start(gatedRun("v2"), memory.Fault{}).Wait()
		l.hasHeard(t, heardStart, "verdict|fail|has the verdict fail at step 1: ", "ended|aborted|is rolled back: verification failed: ")
	})
}

func TestNothingIsToldOfADryRunOrOfTheVersionThatRuns(t *testing.T) {
	memory.Test(t, memory.App{}, func(t *testing.T, c *memory.Cluster) {
		l := &listener{Cluster: c}
		dry := func(ctx context.Context, opts steps.Options) (steps.Result, error) {
			opts.DryRun = true
			return gatedRun("v2")(ctx, opts)
		}
		for _, step := range []memory.Step{dry, gatedRun("v1")} {
			if result := l.start(step, memory.Fault{}).Wait(); result.Exit != 0 {
				t.Fatal(result.Message)
			}
		}
		l.hasHeard(t)
	})
}

func TestTheVerdictOfABakeIsToldOnce(t *testing.T) {
	baked := func(ctx context.Context, opts steps.Options) (steps.Result, error) {
		return steps.Run(ctx, opts, steps.Plan{Bake: &steps.Bake{For: 10 * time.Minute}, Stages: []steps.Stage{{
			Batch: steps.Batch{Source: steps.Source{Images: []string{memory.Image("v2")}}, Weight: new(50)},
		}}})
	}
	for bad, want := range map[bool][]string{
		false: {"verdict|pass|has the verdict pass in its bake"},
		true:  {"verdict|fail|has the verdict fail in its bake: ", "ended|aborted|has undone the promotion of release r1"},
	} {
		memory.Test(t, memory.App{}, func(t *testing.T, c *memory.Cluster) {
			l := &listener{Cluster: c}
			run := l.start(baked, memory.Fault{})
			if time.Sleep(5 * time.Minute); bad {
				c.Crash("v2")
			}
			run.Wait()
			l.start(baked, memory.Fault{}).Wait()
			l.hasHeard(t, append([]string{heardStart, "ended|succeeded|is promoted, and its bake follows"}, want...)...)
		})
	}
}
