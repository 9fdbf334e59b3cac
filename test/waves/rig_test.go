// Package waves tests plans with waves against several clusters in memory.
package waves

import (
	"os"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/canary-step/canary-step/test/memory"
)

func TestMain(m *testing.M) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800) // As in test/fast.
	}
	os.Exit(m.Run())
}

const head = "workload: deployment/echoserver\nsettle: 1s\nsteps: [{weight: 50, verify: {duration: 2s}}]\n"

// threeWaves is a plan for the clusters a, then b and c, then d. first has more keys for the first wave.
func threeWaves(first, more string) string {
	return head + "waves:\n  - {name: one, targets: [a], " + first + "}\n  - {name: two, targets: [b, c]}\n  - {name: three, targets: [d]}\n" + more
}

const undo = "onFail: undo\n"

type fleet struct {
	memory.Fleet
	t     *testing.T
	names []string
	// broken are the clusters in which the test itself has taken every pod down.
	broken map[string]bool
	// run is the command that releases v2 by the plan, with no id, and r1 is the same with one.
	run, r1 string
}

func onFleet(t *testing.T, plan string, test func(fleet)) {
	t.Helper()
	onClusters(t, []string{"a", "b", "c", "d"}, plan, test)
}

func onClusters(t *testing.T, names []string, plan string, test func(fleet)) {
	t.Helper()
	memory.TestFleet(t, memory.App{Replicas: 2}, names, func(t *testing.T, clusters memory.Fleet) {
		run := "run -f " + clusters.File("plan.yaml", plan) + " --image " + memory.Image("v2")
		broken := map[string]bool{}
		test(fleet{clusters, t, names, broken, run, run + " --release r1"})
		for name, c := range clusters.In {
			if len(c.Outages()) > 0 && !broken[name] {
				t.Errorf("%s lost requests: %q", name, c.Outages())
			}
		}
	})
}

// runs checks the version in each cluster, and that no release has left anything there.
func (f fleet) runs(want string) {
	f.t.Helper()
	var got []string
	for _, name := range f.names {
		c := f.In[name]
		c.Settle()
		if got = append(got, c.Version()); c.Ready(c.Version()) != 2 || len(c.Traces()) > 0 {
			f.t.Errorf("%s has %d pods ready, and the traces %q", name, c.Ready(c.Version()), c.Traces())
		}
	}
	if strings.Join(got, " ") != want {
		f.t.Fatalf("the clusters run %v, want %s", got, want)
	}
}

// reports checks the state of each target in a result, and the texts that its message has.
func (f fleet) reports(result memory.Result, states string, texts ...string) {
	f.t.Helper()
	var got []string
	for _, target := range result.Targets {
		got = append(got, target.State)
	}
	if strings.Join(got, " ") != states {
		f.t.Fatalf("the targets are %v, want %s: %s", got, states, result.Message)
	}
	for _, text := range texts {
		if !strings.Contains(result.Message, text) {
			f.t.Errorf("the message lacks %q: %s", text, result.Message)
		}
	}
}

// writesNothing runs a command that must end with the exit code, and send no write.
func (f fleet) writesNothing(exit int, line string) memory.Result {
	f.t.Helper()
	result := f.Must(exit, line)
	if len(result.Writes) > 0 {
		f.t.Errorf("%s wrote %v", line, result.Writes)
	}
	return result
}

// waiting starts a command, which must still be running after so long.
func (f fleet) waiting(line string, after time.Duration) *memory.Process {
	f.t.Helper()
	process := f.Start(line, memory.Fault{})
	if process.EndsWithin(after) {
		f.t.Fatalf("%s did not wait: %s", line, process.Wait().Message)
	}
	return process
}

func (f fleet) exits(want int, process *memory.Process) memory.Result {
	f.t.Helper()
	result := process.Wait()
	if result.Exit != want {
		f.t.Fatalf("got exit %d, want %d: %s", result.Exit, want, result.Message)
	}
	return result
}

// releases promotes a version in one cluster, by a release that is none of the waves'.
func (f fleet) releases(name, version string) {
	f.t.Helper()
	other := " --context " + name + " --release other-" + version
	f.Must(0, "scale-batch --replicas 1 --image "+memory.Image(version)+other)
	f.Must(0, "finalize"+other)
}
