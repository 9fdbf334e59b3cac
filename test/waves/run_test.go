package waves

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/canary-step/canary-step/test/memory"
)

// spans returns when each cluster was first and last written to, from now on.
func (f fleet) spans() map[string]*[2]time.Time {
	spans := map[string]*[2]time.Time{}
	for name, c := range f.In {
		span := new([2]time.Time)
		spans[name] = span
		c.OnWrite(func(_, after memory.Object) {
			if _, isRecord := after.(*corev1.ConfigMap); !isRecord {
				return
			}
			if span[1] = time.Now(); span[0].IsZero() {
				span[0] = span[1]
			}
		})
	}
	return spans
}

func TestWavesGoInOrderAndTargetsSideBySide(t *testing.T) {
	onFleet(t, threeWaves("", ""), func(f fleet) {
		spans := f.spans()
		f.reports(f.writesNothing(0, strings.Replace(f.run, "run -f", "check --plan", 1)), "ready ready ready ready")
		f.reports(f.writesNothing(0, f.run+" --dry-run"), "ready ready ready ready")
		result := f.Must(0, f.run)
		f.reports(result, "passed passed passed passed", "promoted in 4 targets")
		f.runs("v2 v2 v2 v2")
		a, b, c, d := spans["a"], spans["b"], spans["c"], spans["d"]
		if !a[1].Before(b[0]) || !a[1].Before(c[0]) || !b[0].Before(c[1]) || !c[0].Before(b[1]) || !b[1].Before(d[0]) || !c[1].Before(d[0]) {
			t.Errorf("the targets ran at %v", []any{*a, *b, *c, *d})
		}
		for line := range strings.Lines(result.Stderr) {
			if !regexp.MustCompile(`^(\[[a-d]\] |release waves-\w+: 4 targets|warning: [a-d]: )`).MatchString(line) {
				t.Errorf("this line names no target: %s", line)
			}
		}
		if again := f.writesNothing(0, f.run); again.Release != result.Release || again.Phase != "succeeded" {
			t.Errorf("the rerun of %s is %s, and %s", result.Release, again.Release, again.Phase)
		}
	})
}

func TestParallelLimitsAWaveAndAFailureEndsItsQueue(t *testing.T) {
	onFleet(t, head+"parallel: 1\nwaves: [{targets: [a, b, c, d]}]", func(f fleet) {
		spans := f.spans()
		f.In["c"].SetReady("v2", false)
		f.reports(f.Must(14, f.r1), "passed passed failed pending", "has not passed c", "stays promoted in a, b")
		if !spans["a"][1].Before(spans["b"][0]) {
			t.Errorf("a and b ran at %v and %v", spans["a"], spans["b"])
		}
		f.reports(f.writesNothing(11, f.r1+" --target d"), "passed passed failed pending")
		f.runs("v2 v2 v1 v1")
	})
}

func TestAFailureStopsLaterWavesAndIsRetriedOnlyOnRequest(t *testing.T) {
	onFleet(t, threeWaves("", ""), func(f fleet) {
		f.In["b"].SetReady("v2", false)
		f.reports(f.Must(14, f.run), "passed failed passed pending", "has not passed b")
		f.In["b"].SetReady("v2", true)
		f.reports(f.writesNothing(11, f.run), "passed failed passed pending", "--retry-rejected")
		f.runs("v2 v1 v2 v1")
		spans := f.spans()
		f.Must(0, f.run+" --retry-rejected")
		if f.runs("v2 v2 v2 v2"); !spans["a"][0].IsZero() || !spans["c"][0].IsZero() {
			t.Error("the retry wrote to a target that had passed")
		}
		f.writesNothing(0, f.run)
	})
}

func TestUndoTakesBackEveryPromotionAndARetryStartsOver(t *testing.T) {
	onFleet(t, threeWaves("bake: 10m", undo), func(f fleet) {
		f.In["b"].SetReady("v2", false)
		f.reports(f.Must(14, f.r1), "undone failed undone pending", "Undone in c, a")
		f.runs("v1 v1 v1 v1")
		f.In["b"].SetReady("v2", true)
		f.writesNothing(11, f.r1)
		f.writesNothing(11, f.r1+" --skip b")
		if result := f.Must(0, f.r1+" --retry-rejected"); result.Took < 10*time.Minute {
			t.Errorf("the retry took %s, so it did not bake again", result.Took)
		}
		f.runs("v2 v2 v2 v2")
	})
}

func TestUndoLeavesWhatOtherReleasesDid(t *testing.T) {
	onFleet(t, head+undo+"waves: [{targets: [a, b, c]}, {targets: [d]}]", func(f fleet) {
		f.In["d"].SetReady("v2", false)
		run := f.waiting(f.r1, 2*time.Minute)
		f.releases("a", "v3")
		f.Must(0, "scale-batch --context b --release other --replicas 1 --image "+memory.Image("v3"))
		f.reports(f.exits(14, run), "replaced passed undone failed", "Undone in c", "may be left in b", "release other is in progress")
		if f.In["b"].Ready("v3") != 1 {
			t.Error("the other release's canary is gone")
		}
		f.Must(0, "abort --context b")
		f.runs("v3 v2 v1 v1")
		f.reports(f.Must(0, f.r1+" --abort"), "replaced undone undone failed")
		f.runs("v3 v1 v1 v1")
	})
}

func TestAClusterThatIsDownIsNamedAndNeverPasses(t *testing.T) {
	onFleet(t, threeWaves("", undo), func(f fleet) {
		f.In["c"].SetDown(true)
		f.reports(f.writesNothing(75, strings.Replace(f.run, "run -f", "check --plan", 1)), "ready ready unreachable ready", "c is unreachable")
		f.reports(f.Must(75, f.run), "passed passed unreachable pending", "c is unreachable", "--skip c")
		f.runs("v2 v2 v1 v1")
		f.reports(f.Must(0, f.run+" --skip c"), "passed passed skipped passed")
		f.runs("v2 v2 v1 v2")
		f.In["c"].SetDown(false)
		f.Must(0, f.run)
		f.runs("v2 v2 v2 v2")
	})
}

func TestAClusterThatGoesDownMidReleaseIsTakenUpAgain(t *testing.T) {
	onFleet(t, head+undo+"waves: [{targets: [a]}, {targets: [b]}]", func(f fleet) {
		fail := sync.OnceFunc(func() { f.In["b"].SetDown(true) })
		f.In["b"].OnWrite(func(_, after memory.Object) {
			if _, isPod := after.(*corev1.Pod); isPod {
				fail()
			}
		})
		f.reports(f.Must(75, f.r1), "passed unreachable")
		if f.In["a"].Version() != "v2" {
			t.Error("an outage undid the first wave")
		}
		f.In["b"].SetDown(false)
		f.Must(0, f.r1)
		f.runs("v2 v2 v1 v1")
	})
}

func TestAFailureBesideAnOutageNamesWhatItCouldNotUndo(t *testing.T) {
	onFleet(t, threeWaves("", undo), func(f fleet) {
		f.In["b"].SetReady("v2", false)
		run := f.waiting(f.r1, 2*time.Minute)
		f.In["a"].SetDown(true)
		f.reports(f.exits(14, run), "unreachable failed undone pending", "may be left in a")
		f.In["a"].SetDown(false)
		f.Must(11, f.r1)
		f.runs("v1 v1 v1 v1")
	})
}

func TestOnlyThisReleasesResultOpensAWave(t *testing.T) {
	onFleet(t, threeWaves("", ""), func(f fleet) {
		f.reports(f.writesNothing(14, f.r1+" --after-wave one"), "pending", "has not passed a")
		f.releases("a", "v2")
		f.writesNothing(14, f.r1+" --after-wave one")
		f.writesNothing(14, f.r1+" --target b")
		if result := f.Must(0, f.r1+" --target a"); !strings.Contains(result.Targets[0].Message, "no canary") {
			t.Errorf("a target that had the version is shown as %+v", result.Targets[0])
		}
		f.Must(0, f.r1+" --target b")
		f.reports(f.writesNothing(14, f.r1+" --target d"), "passed passed pending pending", "has not passed c")
		f.reports(f.writesNothing(10, strings.Replace(f.r1, ":v2", ":v3", 1)+" --target c"), "error pending", "another version")
		f.writesNothing(10, strings.Replace(f.r1, ":v2", ":v3", 1))
		f.In["b"].Deliver("v4")
		f.In["b"].Settle()
		f.reports(f.writesNothing(13, f.r1+" --after-wave two"), "passed replaced pending", "was changed after its promotion")
		f.releases("a", "v3")
		f.reports(f.writesNothing(13, f.r1+" --target c"), "replaced pending", "release other-v3")
		f.writesNothing(13, f.r1+" --retry-rejected")
	})
}

func TestAVersionWithNoIDCanBeReleasedAgainAfterAnother(t *testing.T) {
	onFleet(t, threeWaves("approve: true", ""), func(f fleet) {
		for _, version := range []string{"v2", "v3", "v2"} {
			run := f.waiting(strings.Replace(f.run, ":v2", ":"+version, 1), time.Hour)
			f.Must(0, "approve")
			f.exits(0, run)
			f.runs(strings.TrimSpace(strings.Repeat(version+" ", 4)))
		}
	})
}

func TestAbortEndsTheJobsThatWereCancelled(t *testing.T) {
	onFleet(t, threeWaves("", undo), func(f fleet) {
		f.Must(0, f.r1+" --target a")
		f.reports(f.writesNothing(0, f.r1+" --abort"), "passed pending pending pending", "nothing to roll back")
		job := f.waiting(f.r1+" --target b", 2*time.Second)
		job.Interrupt()
		f.exits(75, job)
		f.reports(f.writesNothing(14, f.r1+" --after-wave two"), "passed running pending")
		f.reports(f.Must(0, f.r1+" --abort"), "undone failed pending pending", "rolled back in b; undone in a")
		f.runs("v1 v1 v1 v1")
	})
}

func TestKeepLeavesTheFailedCanary(t *testing.T) {
	onFleet(t, strings.Replace(threeWaves("", undo), "2s", "10m", 1), func(f fleet) {
		run := f.waiting(f.r1+" --keep --skip c", 15*time.Minute)
		f.Must(0, "reject --context b")
		if f.exits(11, run); len(f.In["b"].Pods("v2")) != 1 || f.In["a"].Version() != "v1" {
			t.Errorf("b has %d new pods, and a runs %s", len(f.In["b"].Pods("v2")), f.In["a"].Version())
		}
		f.Must(0, f.r1+" --retry-rejected")
		f.runs("v2 v2 v2 v2")
	})
}

func TestEachTargetHasItsOwnReport(t *testing.T) {
	dir := t.TempDir()
	onFleet(t, strings.Replace(threeWaves("", ""), "2s", "2s, report: "+dir+"/out.md", 1), func(f fleet) { f.Must(0, f.run) })
	for _, name := range []string{"a", "b", "c", "d"} {
		if text, err := os.ReadFile(dir + "/out." + name + ".md"); err != nil || !strings.Contains(string(text), "pass") {
			t.Errorf("the report of %s is %q: %v", name, text, err)
		}
	}
}

func TestBadInputWritesNothing(t *testing.T) {
	onFleet(t, threeWaves("approve: true", undo), func(f fleet) {
		plain := "run --image x -f " + f.File("plain.yaml", head)
		for line, want := range map[string]string{
			f.run + " --skip e":                 `--skip "e" is no target`,
			f.run + " --skip a":                 "every target up to wave one is skipped",
			f.run + " --target e":               "Use one of: a, b, c, d",
			f.r1 + " --after-wave four":         `no wave "four"`,
			f.run + " --abort":                  "Add --release",
			f.r1 + " --abort --dry-run":         "no dry run",
			f.r1 + " --abort --target a":        "Give one of them",
			f.run + " --context b":              "every target names its own",
			f.run + " --rollback":               "cannot roll back in batches",
			f.run + " --promotion owner":        "no target would be promoted",
			plain + " --skip a":                 "the plan has no waves",
			plain + " --abort":                  "the plan has no waves",
			strings.Split(f.run, " --image")[0]: "--release with an id",
			"undo --only-own":                   "Add --release",
			"run --image x -f " + f.File("typo.yaml", head+"waves: [{targets: [a]}, {targets: [e]}]"):                              `no context "e"`,
			"run --image x -f " + f.File("twice.yaml", head+"waves: [{targets: [a]}, {targets: [{context: a, namespace: shop}]}]"): "same cluster and namespace",
		} {
			if result := f.writesNothing(10, line); !strings.Contains(result.Message, want) {
				t.Errorf("%s: %s", line, result.Message)
			}
		}
	})
}

func TestASignalLeavesEveryTargetForARerun(t *testing.T) {
	onFleet(t, threeWaves("bake: 1m", undo), func(f fleet) {
		interrupt := func(after time.Duration, states string) {
			run := f.waiting(f.run, after)
			run.Interrupt()
			f.reports(f.exits(75, run), states, "was interrupted")
		}
		interrupt(time.Second, "running pending pending pending")
		interrupt(30*time.Second, "passed pending pending pending")
		result := f.Must(0, f.run)
		if f.runs("v2 v2 v2 v2"); !strings.HasPrefix(result.Targets[0].Message, "promoted at") {
			t.Errorf("the first target is shown as %+v", result.Targets[0])
		}
	})
}

func TestAKeptFailureEndsTheQueueToo(t *testing.T) {
	onFleet(t, head+"waves: [{targets: [a, b], parallel: 1}]", func(f fleet) {
		f.In["a"].SetReady("v2", false)
		f.reports(f.Must(14, f.run+" --keep"), "running pending")
	})
}

func TestEveryStyleAndKindPasses(t *testing.T) {
	for keys, kind := range map[string]memory.Kind{"style: surge": memory.Deployment, "style: partition": memory.Deployment, "": memory.StatefulSet} {
		memory.TestFleet(t, memory.App{Kind: kind}, []string{"a", "b"}, func(t *testing.T, f memory.Fleet) {
			plan := strings.Replace(head, "deployment/echoserver", f.App().Workload(), 1) + undo + "waves: [{targets: [a], bake: 1m}, {targets: [b]}]\n" + keys
			run := "run -f " + f.File("plan.yaml", plan) + " --image "
			if result := f.Must(0, run+memory.Image("v2")); !strings.HasPrefix(result.Targets[0].Message, "promoted at") {
				t.Errorf("%s %s: the first target is shown as %+v", kind, keys, result.Targets[0])
			}
			f.In["b"].SetReady("v3", false)
			if f.Must(14, run+memory.Image("v3")); f.In["a"].Ready("v2") != 3 || f.In["b"].Ready("v2") != 3 {
				t.Errorf("%s %s: %d and %d pods are back", kind, keys, f.In["a"].Ready("v2"), f.In["b"].Ready("v2"))
			}
		})
	}
}

// manifest returns a file with the app's Deployment.
func (f fleet) manifest() string {
	f.t.Helper()
	text, err := json.Marshal(map[string]any{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": map[string]string{"name": memory.Name},
		"spec": memory.Get[*appsv1.Deployment](f.Cluster, memory.Name).Spec,
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return f.File("app.json", string(text))
}

func TestARunWithTheConfigurationIsNoRerunOfOneWithout(t *testing.T) {
	onClusters(t, []string{"a"}, head+"waves: [{targets: [a]}]", func(f fleet) {
		run := f.run + " --manifest " + f.manifest()
		if without, with := f.Must(0, run), f.Must(0, run+" --with-config"); with.Release == without.Release || len(with.Writes) == 0 {
			t.Errorf("%s is followed by %s, with %d writes", without.Release, with.Release, len(with.Writes))
		}
	})
}
