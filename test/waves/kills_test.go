package waves

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/test/memory"
)

// afterEveryKill kills a run after each of its writes in turn, and then has finish take it from there.
func afterEveryKill(t *testing.T, plan string, prepare, finish func(fleet)) {
	names, writes := []string{"a", "b"}, 0
	onClusters(t, names, plan, func(f fleet) {
		prepare(f)
		writes = len(f.Run(f.run).Accepted())
	})
	if writes < 20 {
		t.Fatalf("the run made only %d writes", writes)
	}
	for n := 1; n <= writes; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			onClusters(t, names, plan, func(f fleet) {
				prepare(f)
				landed := 0
				f.Start(f.run, memory.Fault{Do: memory.KillAfter, At: func(memory.Write) bool { landed++; return landed == n }}).Wait()
				finish(f)
			})
		})
	}
}

const twoWaves = undo + "waves: [{targets: [a], bake: 1m}, {targets: [b]}]"

func TestARerunFinishesAfterAKillAtEveryWrite(t *testing.T) {
	afterEveryKill(t, head+twoWaves, func(fleet) {}, func(f fleet) {
		f.Must(0, f.run)
		f.runs("v2 v2")
	})
}

func TestARerunUndoesAfterAKillAtEveryWrite(t *testing.T) {
	afterEveryKill(t, head+"timeout: 30s\n"+twoWaves, func(f fleet) { f.In["b"].SetReady("v2", false) }, func(f fleet) {
		if result := f.Run(f.run); result.Exit != 11 && result.Exit != 14 {
			f.t.Errorf("got exit %d: %s", result.Exit, result.Message)
		}
		f.runs("v1 v1")
	})
}

func TestSeveralWorkloadsGoThroughWavesAndBackTogether(t *testing.T) {
	plan := "settle: 1s\nsteps: [{weight: 50}]\nworkloads:\n  - {workload: deployment/echoserver, image: <<.Image>>}\n" +
		"  - {workload: deployment/worker, image: <<.Image>>-worker}\n" + undo + "waves: [{targets: [a], approve: true}, {targets: [b]}]"
	onClusters(t, []string{"a", "b"}, plan, func(f fleet) {
		for _, c := range f.In {
			spec := memory.Get[*appsv1.Deployment](c, memory.Name).Spec
			spec.Selector.MatchLabels = map[string]string{"app": "worker"}
			spec.Template.Labels, spec.Template.Spec.Containers[0].Image = spec.Selector.MatchLabels, memory.Image("v1-worker")
			c.Create(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Spec: spec})
			c.Settle()
		}
		allRun := func(version string) {
			t.Helper()
			for name, c := range f.In {
				if c.Settle(); c.Ready(version) != 2 || c.Ready(version+"-worker") != 2 {
					t.Fatalf("%s has %d and %d pods ready at %s", name, c.Ready(version), c.Ready(version+"-worker"), version)
				}
			}
		}
		f.In["b"].SetReady("v2-worker", false)
		run := f.waiting(f.run, time.Hour)
		f.Must(0, "approve")
		f.reports(f.exits(14, run), "undone failed", "deployment/worker")
		allRun("v1")
		f.In["b"].SetReady("v2-worker", true)
		run = f.waiting(f.run+" --retry-rejected", time.Hour)
		f.Must(0, "approve --gate wave-1")
		f.reports(f.exits(0, run), "passed passed")
		allRun("v2")
		f.writesNothing(0, f.run)
	})
}
