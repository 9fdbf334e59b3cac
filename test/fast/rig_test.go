package fast

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/canary-step/canary-step/test/memory"
)

const (
	replicas = 3

	exitInvalid  = 10
	exitLost     = 13
	exitNotReady = 14
)

func TestMain(m *testing.M) {
	// The live heap is tiny and the garbage is not, so by default most of the time would go into collecting it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800)
	}
	os.Exit(m.Run())
}

func apps() (all []memory.App) {
	for _, kind := range []memory.Kind{memory.Deployment, memory.StatefulSet} {
		for _, route := range []memory.Route{memory.HTTPRoute, memory.Ingress} {
			all = append(all, memory.App{Kind: kind, Route: route, Replicas: replicas})
		}
	}
	return append(all, memory.App{Kind: memory.Deployment, Route: memory.HTTPRoute, Replicas: replicas, Style: "surge"})
}

// rig is one case's cluster.
type rig struct {
	*memory.Cluster
	t *testing.T
	// delivered is true if the new template came through a hold, which then outlasts an abort.
	delivered bool
}

// prepare deploys an app, and saves the state in which setUp leaves it.
func prepare(t *testing.T, app memory.App, setUp func(*rig)) (saved *memory.Snapshot) {
	t.Helper()
	memory.Test(t, app, func(t *testing.T, c *memory.Cluster) {
		setUp(&rig{Cluster: c, t: t})
		saved = c.Snapshot()
	})
	return saved
}

// from runs a case on a copy of a saved state. It fails if any write has left a backend with traffic and no ready endpoint.
func from(t *testing.T, saved *memory.Snapshot, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Cluster: memory.Restore(t, saved), t: t}
		test(r)
		if outages := r.Outages(); len(outages) > 0 {
			t.Errorf("requests were lost:\n%s", strings.Join(outages, "\n"))
		}
	})
}

func (r *rig) start(line string, fault memory.Fault) *memory.Process {
	return r.Start(Line(r.Cluster, line), fault)
}

func (r *rig) run(exit int, line string) memory.Result {
	r.t.Helper()
	return r.Must(exit, Line(r.Cluster, line))
}

// running checks that a version has so many pods, all ready.
func (r *rig) running(version string, pods int) {
	r.t.Helper()
	if got, ready := len(r.Pods(version)), r.Ready(version); got != pods || ready != pods {
		r.t.Fatalf("%s has %d pods and %d ready, want %d", version, got, ready, pods)
	}
}

func (r *rig) reaches(version, traffic string) {
	r.t.Helper()
	if got := r.Traffic(version); got != traffic {
		r.t.Fatalf("the traffic that reaches %s is %q, want %q", version, got, traffic)
	}
}

// inRelease checks the pods of both sides, and the traffic that reaches the canary.
func (r *rig) inRelease(stable, canary string, pods int, traffic string) {
	r.t.Helper()
	if r.running(canary, pods); r.App().Kind == memory.Deployment {
		pods = 0
	}
	r.running(stable, replicas-pods)
	r.reaches(canary, traffic)
}

// atRest checks that the app is on a version, with no release and no trace of one.
func (r *rig) atRest(version string) {
	r.t.Helper()
	if release := r.Record().Release; release != nil {
		r.t.Fatalf("a release is still in progress: %+v", *release)
	}
	if r.running(version, replicas); r.Version() != version {
		r.t.Fatalf("the template has %s, want %s", r.Version(), version)
	}
	r.Settle() // The garbage collector removes a canary's ReplicaSet.
	for _, other := range slices.DeleteFunc([]string{Stable, New, Newer}, func(other string) bool { return other == version }) {
		r.running(other, 0)
	}
	if traces := r.Traces(); len(traces) > 0 {
		r.t.Fatalf("the release has left traces:\n%s", strings.Join(traces, "\n"))
	}
}

// abort aborts whatever state the case is in. That rolls back a release in progress, and otherwise leaves the template.
func (r *rig) abort(flags, stable string) {
	r.t.Helper()
	ended := r.Record().Release == nil && !r.delivered
	if ended {
		stable = r.Version()
	}
	if r.run(0, "abort "+flags); ended {
		r.Settle() // After a hand-back, the workload's own controller may be at work.
	}
	if r.delivered {
		r.running(stable, replicas)
		r.running(New, 0)
		r.Deliver(stable)
		r.run(0, "finalize --outcome hand-back")
		r.Settle()
	}
	r.atRest(stable)
}

// passed holds the checks that have passed, each with the state that it began in.
var passed sync.Map

// once runs a case's last check, unless that has passed from the same state. Most cases end in one of a few states.
func (r *rig) once(name string, check func()) {
	r.t.Helper()
	r.Settle()
	r.onceIn(r.state(), name, check)
}

func (r *rig) onceIn(state, name string, check func()) {
	r.t.Helper()
	key := fmt.Sprint(name, r.delivered, state)
	if _, done := passed.Load(key); !done {
		if check(); len(r.Outages()) == 0 {
			passed.Store(key, true)
		}
	}
}

func (r *rig) abortOnce(flags, stable string) {
	r.t.Helper()
	r.once("abort "+flags+" to "+stable, func() { r.abort(flags, stable) })
}

// state is the same for clusters at rest on which any command does the same: their objects agree, and so does which
// of the record's times have passed.
func (r *rig) state() string {
	var over []bool
	if release := r.Record().Release; release != nil {
		over = append(over, time.Now().After(release.Expires))
		for _, gate := range release.Gates {
			over = append(over, time.Since(gate.Since) > gate.Lasts)
		}
	}
	return fmt.Sprintf("%x %v", r.Snapshot().Digest(), over)
}
