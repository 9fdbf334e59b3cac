//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/test/harness"
)

// These tests do between two steps what other people and controllers do.

// deploySimulated is deployIdle for any kind and size. edits apply to a Deployment.
func (k kind) deploySimulated(t *testing.T, replicas int32, edits ...func(*appsv1.Deployment)) *rig {
	t.Helper()
	fixture := k.Fixture(replicas)
	for _, edit := range edits {
		edit(fixture.Deployment)
	}
	if k.Object == "CollaSet" {
		return deploy(t, fixture) // A simulated node restarts no container, so an update in place would never end.
	}
	return simulate(t, fixture)
}

func canaryDeployment() kind    { return kindNamed("Deployment") }
func partitionDeployment() kind { return kindNamed("PartitionDeployment") }
func statefulSet() kind         { return kindNamed("StatefulSet") }

// restartAll is kubectl rollout restart for the namespace, which refuses the Deployments that are paused.
func (r *rig) restartAll() {
	r.t.Helper()
	if out, err := r.Kubectl(r.t.Context(), "rollout", "restart", "deployment"); err == nil || strings.Count(err.Error(), "paused deployment") != 2 {
		r.t.Errorf("want both Deployments to refuse a restart, got %q and %v", out, err)
	}
}

// replaceByForce deletes the Deployment and makes it anew.
func (r *rig) replaceByForce(replicas int32, version string) {
	r.t.Helper()
	deployment := harness.NewFixture(replicas).Deployment
	deployment.Spec.Template = harness.Template(version)
	text, err := yaml.Marshal(deployment)
	r.must(err)
	file := filepath.Join(r.t.TempDir(), "deployment.yaml")
	r.must(os.WriteFile(file, text, 0o600))
	r.administer("replace --force -f", file)
	r.await(r.Gone(harness.ConfigMaps, harness.RecordName), r.Gone(harness.Deployments, canaryName), r.RolledOut(name))
}

func (r *rig) loseReplicaSet(version string) {
	r.t.Helper()
	r.must(r.Delete(r.t.Context(), harness.ReplicaSets, name+"-"+r.revision(version)))
	r.await(r.Running(version, 0, 0))
}

func (r *rig) statusSaysFailing(want bool) {
	r.t.Helper()
	result := r.step("status")
	r.wroteNothing(result)
	if matches("requests are failing", result.Message) != want || matches("requests are failing.*abort", strings.Join(result.Warnings, "\n")) != want {
		r.t.Errorf("want failing requests to be %t in %v", want, result)
	}
}

// answersAll sends requests once the gateway has caught up, and wants none to fail.
func (r *rig) answersAll() {
	r.t.Helper()
	r.must(r.SyncGateway(r.t.Context()))
	report, err := harness.Sample(r.t.Context(), r.Request(harness.Path), 40)
	if r.must(err); len(report.Failures) > 0 {
		r.t.Errorf("want no failure, got %v", report)
	}
}

func TestRestartingTheNamespaceLosesNoRequest(t *testing.T) {
	r := deploy(t, harness.NewFixture(1))
	traffic := r.load(lightLoad)
	if first := r.step("scale-batch --replicas 1 --weight 50" + image("v2")); !matches("warning: .*replace --force.*requests fail", first.Stderr) {
		t.Errorf("want a warning of what empties a pinned Service from %v", first)
	}
	pods := r.podNames("v2")
	r.restartAll()
	// Tools that reload pods edit the template without asking whether it is paused.
	r.patch(harness.Deployments, canaryName, `{"spec":{"template":{"metadata":{"annotations":{"reloaded":"now"}}}}}`)
	r.step("verify --duration 1s")
	equal(t, "the new pods", r.podNames("v2"), pods)

	r.sees(traffic, "v2")
	r.lostNothing(traffic)
}

func TestTheCanaryServiceOutlivesAReplacedOriginal(t *testing.T) {
	r := canaryDeployment().deploySimulated(t, 1)
	r.step("scale-batch --replicas 1 --weight 50" + image("v2"))
	r.must(r.Delete(t.Context(), harness.Services, name))
	r.must(r.Create(t.Context(), harness.NewService(name)))
	r.await(func(ctx context.Context) error {
		service, err := r.Service(ctx, canaryName)
		if err == nil && len(service.OwnerReferences) != 1 {
			err = fmt.Errorf("the garbage collector has yet to drop an owner from %v", service.OwnerReferences)
		}
		return err
	})
	r.says(r.fails(exitLost, "verify --duration 1s"), "drift")
	r.step("set-weight --weight 50")
	r.now(r.Split("v1", "v2"), r.Weight(50))
}

// controls holds when the Deployment is the only owner, and the controller, of so many ReplicaSets.
func (r *rig) controls(want int) harness.Condition {
	return func(ctx context.Context) error {
		owners, err := r.Kubectl(ctx, "get", "replicasets", "-o", `jsonpath={range .items[*]}[{.metadata.ownerReferences[*].name} {.metadata.ownerReferences[*].controller}]{end}`)
		if err == nil && strings.Count(owners, "["+name+" true]") != want {
			err = fmt.Errorf("want %d ReplicaSets of the Deployment, got %s", want, owners)
		}
		return err
	}
}

func TestScalingToZeroAndBackWakesTheStableRevision(t *testing.T) {
	r := canaryDeployment().deploySimulated(t, 2)
	// Two ReplicaSets would be preferred to the stable one: v1 for having the released template, and v3 for being newer.
	for _, version := range []string{"v2", "v3", "v2"} {
		r.deliverImage(version)
		r.await(r.Done(version))
	}
	begin := func() {
		r.step("scale-batch --replicas 1" + image("v1"))
		r.scale(0)
		r.await(r.Running("v2", 0, 0), r.RolledOut(name))
		r.scale(2)
		r.await(r.Running("v2", 2, 2))
		r.now(r.Split("v2", "v1"), r.Running("v1", 1, 1))
	}
	begin()
	r.end("abort --settle 0s", "aborted", "v2")
	r.now(r.controls(3))

	// The history comes back by itself if the canary is deleted by hand.
	begin()
	r.must(r.Delete(t.Context(), harness.Deployments, canaryName))
	r.await(r.controls(3), r.Running("v1", 0, 0))

	begin()
	r.end("finalize --settle 0s", "succeeded", "v1")
	r.await(r.Drained(), r.replicaSets(3))
	r.now(r.controls(3), r.NoTrace())
}

func TestLostStableReplicaSet(t *testing.T) {
	r := deploy(t, harness.NewFixture(1))
	r.step("scale-batch --replicas 1 --weight 20" + image("v2"))
	r.statusSaysFailing(false)
	r.loseReplicaSet("v1")
	r.statusSaysFailing(true)
	r.says(r.fails(exitLost, "verify --duration 1s --on-fail keep"), "stable ReplicaSet was deleted")
	r.statusSaysFailing(false)
	r.answersAll()
	traffic := r.load(lightLoad)
	r.end("abort", "aborted", "v1")
	r.lostNothing(traffic)
	r.now(r.Matches(r.original), r.NoTrace())
}

func TestLostStableReplicaSetOfAPartition(t *testing.T) {
	k := partitionDeployment()
	r := k.deploySimulated(t, 2)
	r.step(k.begin("r1", "v2") + k.half())
	r.loseReplicaSet("v1")
	r.statusSaysFailing(true)
	r.end("abort --settle 0s", "aborted", "v1")
	r.now(r.Matches(r.original))
}

func TestForcedReplace(t *testing.T) {
	r := deploy(t, harness.NewFixture(1))
	r.step("scale-batch --release r1 --replicas 1 --weight 20" + image("v2"))
	r.replaceByForce(1, "v3")
	r.await(r.Running("v1", 0, 0), r.Running("v2", 0, 0))
	r.statusSaysFailing(true)
	r.warns(r.exits(0, r.start(harness.Command{Args: []string{"status", "--output", "json"}})), "lost its record.*abort")
	r.wroteNothing(r.fails(exitLost, "set-weight --weight 50 --release other"))
	r.says(r.fails(exitLost, "verify --release r1 --duration 1s"), "record.*was deleted", "any ready pod")
	r.now(r.Unpinned(), r.Unweighted())
	r.statusSaysFailing(false)
	r.answersAll()
	r.end("abort --settle 0s", "aborted", "v3")
	r.now(r.NoTrace())
}

func TestAStepMovesTrafficOffASideWithNoEndpoints(t *testing.T) {
	t.Parallel()
	run := func(line string) func(*rig) { return func(r *rig) { r.administer(line) } }
	for title, test := range map[string]struct {
		kind   kind
		empty  func(*rig)
		step   string
		exit   int
		stable bool // whether that is the side
	}{
		"canary scaled to zero":     {canaryDeployment(), run("scale deployment/" + canaryName + " --replicas 0"), "wait --for 1s", exitNotReady, false},
		"canary deleted":            {canaryDeployment(), run("delete deployment/" + canaryName), "scale-batch --replicas 2", exitNotReady, false},
		"canary's ReplicaSet lost":  {canaryDeployment(), func(r *rig) { r.must(r.Delete(r.t.Context(), harness.ReplicaSets, canaryName+"-"+r.revision("v2"))) }, "sweep", exitNotReady, false},
		"canary Service deleted":    {canaryDeployment(), run("delete service/" + canaryName), "verify --duration 1s", exitLost, false},
		"stable scaled to zero":     {canaryDeployment(), run("scale deployment/" + name + " --replicas 0"), "set-weight --weight 60", exitNotReady, true},
		"StatefulSet restarted":     {statefulSet(), run("rollout restart statefulset"), "set-weight --weight 60", exitLost, false},
		"StatefulSet scaled to one": {statefulSet(), run("scale statefulset/" + name + " --replicas 1"), "wait --for 1s", exitNotReady, false},
	} {
		t.Run(title, func(t *testing.T) {
			r := test.kind.deploySimulated(t, 2)
			r.step(test.kind.begin("r1", "v2") + test.kind.half())
			test.empty(r)
			empty := map[bool]string{true: name, false: canaryName}[test.stable]
			r.await(func(ctx context.Context) error {
				ready, err := r.Kubectl(ctx, "get", "endpointslices", "-l", "kubernetes.io/service-name="+empty, "-o", "jsonpath={.items[*].endpoints[*].conditions.ready}")
				if err == nil && strings.Contains(ready, "true") {
					err = fmt.Errorf("service/%s still has endpoints", empty)
				}
				return err
			})
			r.statusSaysFailing(true)
			r.says(r.fails(test.exit, test.step), "requests now go to")
			if test.stable {
				r.now(r.Unpinned(), r.Weight(50))
			} else {
				r.now(r.Unweighted())
			}
			r.statusSaysFailing(false)
			// Nothing may be verified at a weight that it no longer has.
			if result := r.wait(r.start(r.command("verify --duration 1s --on-fail keep"))); result.Exit == 0 {
				t.Errorf("want no pass from %v", result)
			}
			if test.kind.adds && !test.stable {
				r.step("set-weight --weight 50")
				r.now(r.Weight(50), r.Split("v1", "v2"))
			}
			r.step("abort --settle 0s")
			r.now(r.Clean())
		})
	}
}

func TestABudgetThatCountsIdlePodsIsNamed(t *testing.T) {
	r := canaryDeployment().deploySimulated(t, 2)
	r.administer("create poddisruptionbudget weakened --min-available 1 --selector app=" + name)
	r.administer("create poddisruptionbudget sound --max-unavailable 1 --selector app=" + name)
	r.administer("create poddisruptionbudget unrelated --min-available 1 --selector app=other")
	for _, line := range []string{"check", "scale-batch"} {
		result := r.step(line + " --replicas 1" + image("v2"))
		r.warns(result, "PodDisruptionBudget/weakened.*with 1 of them.*maxUnavailable")
		if matches("PodDisruptionBudget/(sound|unrelated)", strings.Join(result.Warnings, "\n")) {
			t.Errorf("want no word of the other budgets from %v", result)
		}
	}
}

// breakStable leaves the stable side with no ready pod until mend is called. Simulated pods cannot fail, so a quota
// keeps them from being replaced.
func (r *rig) breakStable() (mend func()) {
	r.t.Helper()
	r.limitPods(1, 2)
	r.must(r.Delete(r.t.Context(), harness.Pods, r.podNames("v1")))
	r.await(r.Running("v1", 0, 0))
	return func() {
		r.administer("delete resourcequota/room")
		r.administer("annotate replicasets --all --overwrite example.test/retry=now") // Their controller would back off.
		r.await(r.Running("v1", 1, 1))
	}
}

func TestAbortKeepsTheLastPodsThatServe(t *testing.T) {
	t.Parallel()
	for title, relieve := range map[string]func(*rig){
		"after a step has moved the traffic": func(r *rig) { r.fails(exitNotReady, "wait --for 1s") },
		"and gives them all the traffic":     nil,
	} {
		t.Run(title, func(t *testing.T) {
			r := canaryDeployment().deploySimulated(t, 1)
			r.step("scale-batch --replicas 1" + image("v2"))
			if relieve == nil {
				r.step("set-weight --weight 20")
			}
			mend := r.breakStable()
			if relieve != nil {
				relieve(r)
			}
			r.says(r.fails(exitNotReady, "abort --settle 0s --timeout 5s"), "go on serving")
			r.now(r.Unpinned(), r.Running("v2", 1, 1))
			mend()
			r.end("abort --settle 0s", "aborted", "v1")
		})
	}
}

func TestAStoppedReleaseServesOnlyWhileNoStablePodDoes(t *testing.T) {
	r := canaryDeployment().deploySimulated(t, 1)
	r.step("scale-batch --replicas 1" + image("v2"))
	r.step("reject")
	mend := r.breakStable()
	r.fails(exitNotReady, "sweep")
	r.now(r.Unpinned())
	mend()
	r.warns(r.step("status"), "was stopped, but Service/"+name+" selects its pods")
	r.says(r.fails(exitNotReady, "sweep"), "stable pods only")
	r.now(r.Split("v1", "v2"))
	r.wroteNothing(r.step("sweep"))
}

func TestAbortNeverShipsTheNewTemplateForWantOfTheStableOne(t *testing.T) {
	r := canaryDeployment().deploySimulated(t, 1)
	r.step("scale-batch --replicas 1 --weight 20" + image("v2"))
	r.must(r.Delete(t.Context(), harness.ConfigMaps, harness.RecordName))
	stop := r.admit(harness.HTTPRoutes, name, refuse)
	r.says(r.fails(1, "abort --dry-run"), "frozen")
	stop()
	r.loseReplicaSet("v1")
	r.says(r.fails(1, "abort"), "stable template.*is gone", "hand-back")
	r.now(r.Field(true, "spec", "paused"), r.Unpinned())
	r.deliverImage("v3")
	r.step("finalize --outcome hand-back --settle 0s")
	r.await(r.Clean(), r.Done("v3"))
}
