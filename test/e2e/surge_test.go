//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/test/harness"
)

func (r *rig) countPods() func() harness.PodCounts {
	r.t.Helper()
	stop, err := r.CountPods(r.t.Context())
	r.must(err)
	return func() harness.PodCounts {
		r.t.Helper()
		counts, err := stop()
		r.must(err)
		return counts
	}
}

// promotesAndKeeps promotes v2, and checks that the pods which ran it before still do.
func (r *rig) promotesAndKeeps(flags string) harness.Result {
	r.t.Helper()
	verified := r.pods("v2")
	result := r.step("finalize " + flags)
	r.now(r.Clean(), r.Done("v2"), r.Running("v1", 0, 0), r.NoTrace())
	for _, pod := range verified {
		if !strings.Contains(r.podNames("v2"), pod.Name) {
			r.t.Errorf("the verified pod %s is not among %s", pod.Name, r.podNames("v2"))
		}
	}
	return result
}

func (r *rig) keepsStrategy() harness.Condition {
	return r.Field(fmt.Sprint(r.original.Spec(harness.Deployments, name)["strategy"]), "spec", "strategy")
}

func TestSurgeKeepsTheVerifiedPods(t *testing.T) {
	r := deployForLoad(t, harness.NewFixture(5))
	traffic, counts, stable := r.load(fullLoad), r.countPods(), r.podNames("v1")
	r.says(r.step("check --weight 20 "+surge+image("v2")), "at most 10 pods")
	r.step("scale-batch --weight 20 " + surge + image("v2"))
	r.step("scale-batch --weight 40")
	r.sees(traffic, "v2")
	equal(t, "the stable pods", r.podNames("v1"), stable)
	r.promotesAndKeeps("")
	equal(t, "pods", counts(), harness.PodCounts{Created: 5, Peak: 10})
	r.now(r.keepsStrategy(), r.replicaSets(2), r.controls(2))
	if pod := r.pods("v2")[0].Name; !matches("^"+name+"-[b-z2-9]{8,10}-[b-z2-9]{5}$", pod) {
		t.Errorf("%s is not named as a Deployment's pod is", pod)
	}
	r.lostNothing(traffic)

	// The history is that of an ordinary rollout.
	r.administer("rollout status " + r.Workload + " --timeout 1s")
	r.administer("rollout undo " + r.Workload)
	r.await(r.Done("v1"), r.replicaSets(2))
}

func TestSurgeStaysWithinMaxSurge(t *testing.T) {
	r := simulate(t, harness.NewFixture(8))
	counts := r.countPods()
	r.says(r.fails(exitInvalid, "scale-batch --replicas 1 --max-surge 3"+image("v2")), "--style surge")
	r.says(r.step("check --replicas 1 --max-surge 3 "+surge+image("v2")), "at most 11 pods")
	r.step("scale-batch --replicas 1 --weight 20 " + surge + image("v2"))
	r.promotesAndKeeps("--max-surge 3 --settle 0s")
	// An old pod's deletion and its replacement's creation come from two ReplicaSets, so a watch may see either first.
	if got := counts(); got.Created != 8 || got.Peak < 11 || got.Peak > 14 {
		t.Errorf("got %+v, want 8 pods made, 3 at a time", got)
	}
	r.now(r.keepsStrategy())
}

func TestSurgeFallsBackWhereThereIsNoRoom(t *testing.T) {
	t.Parallel()
	t.Run("quota", func(t *testing.T) {
		r := deploy(t, harness.NewFixture(2))
		r.limitPods(3, 2)
		traffic := r.load(lightLoad)
		r.step("scale-batch --weight 50 " + surge + image("v2"))
		r.warns(r.promotesAndKeeps(""), "its own strategy.*quota")
		r.now(r.keepsStrategy())
		r.lostNothing(traffic)
	})
	t.Run("scheduler", func(t *testing.T) {
		fixture := harness.NewFixture(2).Simulated()
		// There are three simulated nodes, and each takes one pod.
		fixture.Deployment.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: fixture.Deployment.Spec.Selector, TopologyKey: "kubernetes.io/hostname"}},
		}}
		r := deploy(t, fixture)
		r.step("scale-batch --weight 50 " + surge + image("v2"))
		r.warns(r.promotesAndKeeps("--settle 0s"), "its own strategy.*unschedulable")
	})
}

func TestSurgeFollowsAnAutoscaler(t *testing.T) {
	r := deploy(t, harness.NewFixture(2))
	r.administer("autoscale " + r.Workload + " --min 2 --max 2")
	rescale := func(replicas, canary int) {
		t.Helper()
		r.patch("horizontalpodautoscalers.v2.autoscaling", name, fmt.Sprintf(`{"spec":{"minReplicas":%d,"maxReplicas":%[1]d}}`, replicas))
		r.await(r.Running("v1", replicas, replicas), r.Running("v2", canary, canary))
	}
	traffic := r.load(lightLoad)
	r.step("scale-batch --release r1 --weight 50 " + surge + image("v2"))
	gate := r.atGate()
	rescale(4, 2)
	rescale(2, 1)
	r.step("approve")
	r.exits(0, gate)

	// Once more while the promotion is stuck just before the adoption.
	promotion := r.stall(func(w harness.Write) bool { return strings.Contains(string(w.Body), "desired-replicas") }, "finalize")
	verified := r.pods("v2")
	rescale(3, 2)
	promotion.Release()
	r.exits(0, promotion)
	r.now(r.Clean(), r.Done("v2"), r.Running("v2", 3, 3), r.keepsStrategy(), r.NoTrace())
	for _, pod := range verified {
		_, err := r.Kube.CoreV1().Pods(r.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
		r.must(err)
	}
	r.lostNothing(traffic)
}

func TestSurgeWithATemplateFromTheHistory(t *testing.T) {
	r := simulate(t, harness.NewFixture(2))
	revision := r.revision("v1")
	for _, version := range []string{"v2", "v3", "v2"} {
		r.deliverImage(version)
		r.await(r.Done(version))
	}
	begin := "scale-batch --replicas 1 " + surge + image("v1")
	r.step(begin)
	equal(t, "the revision", r.revision("v1"), revision)
	r.scale(0)
	r.await(r.Running("v2", 0, 0))
	r.scale(2)
	r.await(r.Running("v2", 2, 2), r.Running("v1", 1, 1), r.Running("v3", 0, 0))
	r.end("abort --settle 0s", "aborted", "v2")
	r.now(r.controls(3), r.Running("v1", 0, 0), r.NoTrace())

	r.step(begin)
	pod := r.podNames("v1")
	r.end("finalize --settle 0s", "succeeded", "v1")
	r.now(r.controls(3), r.replicaSets(3), r.NoTrace())
	equal(t, "the verified pod is kept", strings.Contains(r.podNames("v1"), pod), true)
}

func TestSurgeWithIstioSubsets(t *testing.T) {
	r := simulate(t, subsetFixture())
	routes, policy := demoRoutes(mainRule), demoPolicy(name, mainSubset)
	r.step("scale-batch --replicas 1 --weight 20 --settle 0s " + surge + image("v2"))
	r.now(r.subsetsSplit("v1", "v2"))
	r.writtenInOrder(r.step("finalize --settle 0s"), `destinationrules.*`+r.revision("v2"), `virtualservices.*"http"`, "desired-replicas")
	r.istioClean("v2", routes, policy)
}

func TestPrestartPaysForPodsOnce(t *testing.T) {
	r := deploy(t, harness.NewFixture(4))
	traffic, counts := r.load(lightLoad), r.countPods()
	run, _ := r.startPlan(image("v2") + " --settle 3s" + r.planFile("style: surge\nprestart: true\nsteps:\n"+
		"- {weight: 25, verify: {duration: 1s}, approve: true}\n- {weight: 50, approve: true}\n"))
	r.await(r.atPlanGate("step-1"), r.Running("v2", 2, 2))
	r.now(r.Weight(25))
	r.step("approve")
	r.await(r.atPlanGate("step-2"), r.Running("v2", 4, 4))
	r.now(r.Weight(50), r.Running("v1", 4, 4))
	r.step("approve")
	r.exits(0, run)
	r.now(r.Clean(), r.Done("v2"))
	equal(t, "pods that were started", counts().Created, 4)
	r.lostNothing(traffic)
}

func TestRecreateIsReleasedOnceVersionsMayOverlap(t *testing.T) {
	t.Parallel()
	for _, style := range []string{"canary", "surge"} {
		t.Run(style, func(t *testing.T) {
			fixture := harness.NewFixture(2)
			fixture.Deployment.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
			r := deploy(t, fixture)
			traffic, begin := r.load(lightLoad), "scale-batch --weight 50 --style "+style+image("v2")
			fewest, err := r.WatchReady(t.Context())
			r.must(err)
			r.says(r.fails(exitInvalid, begin), "Recreate.*--allow-overlap")
			r.says(r.fails(exitInvalid, "hold"), "Recreate.*--allow-overlap")
			r.step(begin + " --allow-overlap")
			r.sees(traffic, "v2")
			r.end("finalize", "succeeded", "v2")
			r.now(r.keepsStrategy(), r.NoTrace())
			r.end("undo", "aborted", "v1")
			r.now(r.Matches(r.original))
			equal(t, "the fewest ready pods", fewest(), 2)
			r.lostNothing(traffic)
		})
	}
}

func TestAPartitionRollsBackInBatches(t *testing.T) {
	r := simulate(t, harness.NewFixture(6))
	r.step("scale-batch --style partition --traffic share --replicas 100%" + image("v2"))
	r.step("scale-batch --rollback --replicas 2")
	r.now(r.Running("v1", 2, 2), r.Running("v2", 4, 4))
	r.wroteNothing(r.step("scale-batch --rollback --replicas 2"))
	r.step("scale-batch --replicas 5")
	r.now(r.Running("v1", 5, 5), r.Running("v2", 1, 1))
	r.end("finalize", "succeeded", "v1")
	r.now(r.Matches(r.original), r.replicaSets(1), r.NoTrace())
}
