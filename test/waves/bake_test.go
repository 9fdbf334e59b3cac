package waves

import (
	"testing"
	"time"

	"github.com/canary-step/canary-step/test/memory"
)

const bakedWaves = head + "bake: {duration: 10m, interval: 1m}\nwaves: [{name: one, targets: [a]}, {name: two, targets: [b]}, {name: three, targets: [c]}]\n"

func TestNoWaveOpensBeforeTheBakeOfTheLastHasPassed(t *testing.T) {
	onClusters(t, []string{"a", "b", "c"}, bakedWaves, func(f fleet) {
		run := f.Start(f.r1, memory.Fault{})
		time.Sleep(5 * time.Minute)
		run.Kill()
		run.Wait()
		time.Sleep(time.Hour)
		f.runs("v2 v1 v1")
		f.reports(f.writesNothing(14, f.r1+" --target b"), "running pending")
		f.reports(f.Must(0, f.r1), "passed passed passed")
		f.runs("v2 v2 v2")
		f.writesNothing(0, f.r1)
	})
}

func TestAFailedBakeStopsTheWaves(t *testing.T) {
	for more, want := range map[string]string{"": "v2 v1 v1", undo: "v1 v1 v1"} {
		for _, keep := range []string{"", " --keep"} {
			onClusters(t, []string{"a", "b", "c"}, bakedWaves+more, func(f fleet) {
				run := f.Start(f.r1+keep, memory.Fault{})
				time.Sleep(15 * time.Minute)
				f.In["b"].Crash("v2")
				if result := run.Wait(); result.Exit != 11 {
					t.Fatalf("got exit %d: %s", result.Exit, result.Message)
				} else if keep == "" {
					f.runs(want)
				}
				// A run that keeps the failure leaves what a kill before the undo would.
				f.Must(11, f.r1)
				f.runs(want)
				f.reports(f.Must(0, f.r1+" --retry-rejected"), "passed passed passed")
			})
		}
	}
}
