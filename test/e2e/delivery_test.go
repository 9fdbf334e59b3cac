//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/test/harness"
)

// deliveredObjects is the app with two pods, as its owner keeps it in Git. Edited, it has another selector and rule.
func (r *rig) deliveredObjects(image string, edited bool) string {
	r.t.Helper()
	template := harness.Template("v1")
	template.Labels["tier"], template.Spec.Containers[0].Image = "web", image
	service, route := harness.NewService(name), harness.NewRoute(name, harness.Rule(harness.Path, harness.Backend(name, 80)))
	route.Spec.Hostnames = []gatewayv1.Hostname{gatewayv1.Hostname(r.Host)}
	if edited {
		service.Spec.Selector["tier"] = "web"
		route.Spec.Rules = append(route.Spec.Rules, harness.Rule("/more", harness.Backend(name, 80)))
	}
	governing := harness.NewService(harness.Governing)
	governing.Spec.ClusterIP = corev1.ClusterIPNone
	objects := []any{r.Kind.New(2, template), service, route}
	if r.Kind.Resource != harness.Deployments {
		objects = append(objects, governing)
	}
	var documents []string
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		r.must(err)
		document, _, _ := strings.Cut(string(text), "\nstatus:")
		documents = append(documents, document)
	}
	return strings.Join(documents, "\n---\n")
}

// helmChart writes a chart whose one value is the image.
func (r *rig) helmChart(edited bool) string {
	r.t.Helper()
	dir := r.t.TempDir()
	r.must(os.CopyFS(dir, fstest.MapFS{
		"Chart.yaml":         {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
		"templates/app.yaml": {Data: []byte(r.deliveredObjects("{{ .Values.image }}", edited))},
	}))
	return dir
}

// helmProgram is there with the helm add-on.
func helmProgram() string { return filepath.Join(os.Getenv("CANARY_LAB"), "helm") }

func (r *rig) helm(args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), helmProgram(), args...)
	cmd.Env = []string{"HOME=" + r.Dir, "HELM_NAMESPACE=" + r.Namespace, "KUBECONFIG=" + filepath.Join(os.Getenv("CANARY_LAB"), "admin.conf")}
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("helm %s: %v: %s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

// deliverWith applies the objects, and never forces a conflict.
func (r *rig) deliverWith(tool string, serverSide bool, version string, edited bool) {
	r.t.Helper()
	mode := fmt.Sprint("--server-side=", serverSide)
	if tool == "Helm" {
		r.helm("upgrade", "--install", "web", r.helmChart(edited), mode, "--set", "image="+harness.Image(version))
		return
	}
	file := filepath.Join(r.Dir, "app.yaml")
	r.must(os.WriteFile(file, []byte(r.deliveredObjects(harness.Image(version), edited)), 0o600))
	_, err := r.Kubectl(r.t.Context(), "apply", mode, "-f", file)
	r.must(err)
}

func TestDeliveryWaitsBehindHold(t *testing.T) {
	eachHeldKind(t, func(t *testing.T, k harness.Kind) {
		t.Parallel()
		for _, tool := range []string{"Helm", "Kubectl"} {
			for side, serverSide := range map[string]bool{"Client": false, "Server": true} {
				t.Run(tool+side, func(t *testing.T) { deliveryLife(deploy(t, harness.Fixture{Kind: k}), tool, serverSide) })
			}
		}
	})
}

func deliveryLife(r *rig, tool string, serverSide bool) {
	const batch, end = "scale-batch --weight 50 --settle 200ms --release ", " --settle 200ms --release "
	deliver := func(version string, edited bool) {
		r.t.Helper()
		r.deliverWith(tool, serverSide, version, edited)
	}
	r.step("hold --if-exists --release first")
	deliver("v1", false)
	r.step(batch + "first")
	r.step("finalize" + end + "first")
	r.await(r.Done("v1"), r.Serving())
	r.now(r.NoTrace())

	r.step("hold --if-exists --release a")
	deliver("v2", false)
	r.waitsBehindHold("v2", "v1")
	r.step(batch + "a")
	r.now(r.Running("v2", 1, 1), r.Weight(50))
	r.says(r.step("abort"+end+"a"), "hold stays", "revert", "finalize --outcome hand-back")
	r.now(r.Clean())

	deliver("v2", true)
	r.waitsBehindHold("v2", "v1")
	r.says(r.fails(exitInvalid, batch+"b"), "--retry-rejected")
	r.step(batch + "b --retry-rejected")
	r.step("finalize" + end + "b")
	r.now(r.Clean(), r.Done("v2"), r.NoTrace())
	if !serverSide {
		return // Only a server-side apply can meet a conflict.
	}

	deliver("v3", false)
	r.await(r.Done("v3"))
	r.step(batch + "c" + image("v1"))
	r.step("finalize" + end + "c")
	r.now(r.Done("v1"), r.NoTrace())
	deliver("v2", true)
}

func TestRunDeliversWithHelm(t *testing.T) {
	r := deploy(t, harness.Fixture{})
	// Helm gets the kubeconfig of run, and needs more than the shipped Role.
	_, err := r.Kubectl(t.Context(), "create", "rolebinding", "helm", "--clusterrole=cluster-admin", "--serviceaccount="+r.Namespace+":canary-step")
	r.must(err)
	planOf := func(chart, steps string) string {
		return r.planFile(fmt.Sprintf("deliver: [%s, upgrade, --install, web, %s, --set-literal, image=<<.Image>>]\nexpectImage: <<.Image>>\nsteps: %s",
			helmProgram(), chart, steps))
	}
	deliveries := func(want int) {
		t.Helper()
		equal(t, "Helm's revisions", strings.Count(r.helm("history", "web", "-o", "json"), `"revision"`), want)
	}
	chart := r.helmChart(false)
	gated := planOf(chart, "[{weight: 50, approve: true}]")
	equal(t, "phase after a first install", r.step("run"+gated+image("v1")).Phase, "succeeded")
	r.await(r.Done("v1"), r.Serving())
	original := r.snapshot()

	r.says(r.fails(exitInvalid, "run"+planOf(chart, "[{replicas: 1, weight: 100}]")+image("v2")+" --max-load 1"), "max-load")
	r.wroteNothing(r.step("run --dry-run" + gated + image("v2")))
	r.says(r.fails(1, "run"+planOf("/absent", "[{weight: 50}]")+image("v2")), "delivery failed")
	r.now(r.Matches(original), r.NoTrace())
	deliveries(1)

	run, _ := r.startPlan(gated + image("v2"))
	r.await(r.atPlanGate("step-1"))
	r.killPlan(run)
	r.now(r.Canary("v2", 1), r.Weight(50))
	r.wroteNothing(r.fails(exitLost, "run"+gated+image("v3")))
	r.step("reject")
	r.says(r.fails(exitFailed, "run"+gated+image("v2")), "hold stays")
	deliveries(2)

	r.says(r.fails(1, "run"+gated+image("v2")), "--retry-rejected", "hold stays")
	r.waitsBehindHold("v2", "v1")
	line := gated + image("v2") + " --retry-rejected --release r1"
	run, _ = r.startPlan(line)
	r.await(r.atPlanGate("step-1"))
	r.killPlan(run)
	r.step("approve")
	run, _ = r.startPlan(line)
	equal(t, "release", r.planPromoted(run).Release, "r1")
	r.wroteNothing(r.step("run" + line))
	r.now(r.NoTrace())
	deliveries(4)
}

func TestRunAwaitsAnImageAndRollsBackInBatches(t *testing.T) {
	r := simulate(t, harness.StatefulSet().Fixture(3))
	plan := r.planFile("steps: [{replicas: 2, approve: true}]")
	r.step("hold")
	run, log := r.startPlan(plan + " --expect-image " + harness.Image("v2"))
	r.await(log.has("but the template of", 1))
	r.deliverImage("v2")
	r.await(r.atPlanGate("step-1"))
	r.killPlan(run)
	r.now(r.Replaced("v2", 2))
	// Nothing is delivered for a rollback.
	r.step("run --rollback" + r.planFile("deliver: [/absent]\nsteps: [{replicas: 50%}, {replicas: 100%}]"))
	r.now(r.Running("v1", 3, 3), r.Running("v2", 0, 0))
}

func TestBlueGreen(t *testing.T) {
	t.Parallel()
	t.Run("surge", func(t *testing.T) { blueGreen(t, kindNamed("SurgeDeployment"), "style: surge", 2) })
	t.Run("no style", func(t *testing.T) { blueGreen(t, kindNamed("Deployment"), "", 4) })
}

func blueGreen(t *testing.T, k kind, style string, starts int) {
	r := deployForLoad(t, harness.NewFixture(2))
	example, err := os.ReadFile(filepath.Join(r.Root, "examples/plans/blue-green.yaml"))
	r.must(err)
	plan := filepath.Join(t.TempDir(), "plan.yaml")
	r.must(os.WriteFile(plan, []byte(strings.Replace(string(example), "style: surge", style, 1)), 0o600))
	blue, traffic, counts := r.podNames("v1"), r.load(fullLoad), r.countPods()
	run, _ := r.startPlan(" --plan " + plan + image("v2"))
	r.await(r.atPlanGate("step-1"))
	r.now(k.batch(r.App, "v2", 2), r.Running("v1", 2, 2))
	r.splits(r.Request(harness.Path, "x-preview", "yes"), 100)
	equal(t, "answers from v2 before the switch", traffic.Snapshot().Versions["v2"], 0)

	r.step("approve --gate step-1")
	r.await(r.atPlanGate("step-2"))
	r.must(r.SyncGateway(t.Context()))
	r.splits(r.Request(harness.Path), 100)
	// A second load has no request in flight from before the switch.
	switched := r.load(lightLoad)
	equal(t, "the old pods", r.podNames("v1"), blue)
	r.step("approve --gate step-2")
	result := r.planPromoted(run)
	equal(t, "pods that were started", counts().Created, starts)
	equal(t, "answers from v1 after the switch", r.lostNothing(switched).Versions["v1"], 0)
	r.lostNothing(traffic)
	for _, write := range result.Writes {
		if write.Resource == "httproutes" && matches(`"weight":([2-9]|[1-9][0-9])\b`, string(write.Body)) {
			t.Errorf("the switch had a step in between: %s", write.Body)
		}
	}
}
