//go:build e2e && integration

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/canary-step/canary-step/test/harness"
)

// loadTester answers as Flagger's does: 500 for a test that fails. It counts the calls by their command.
type loadTester struct {
	sync.Mutex
	namespace string
	failing   bool
	calls     map[string]int
}

func (l *loadTester) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var body struct {
		Name, Namespace, Phase string
		Metadata               map[string]string
	}
	l.Lock()
	defer l.Unlock()
	if err := json.NewDecoder(request.Body).Decode(&body); err != nil || body.Name != name || body.Namespace != l.namespace || body.Phase != "Progressing" {
		http.Error(w, "not Flagger's request", http.StatusBadRequest)
		return
	}
	if l.calls[body.Metadata["cmd"]]++; l.failing {
		http.Error(w, "the smoke test failed", http.StatusInternalServerError)
	}
}

// reset returns the calls so far.
func (l *loadTester) reset(failing bool) map[string]int {
	l.Lock()
	defer l.Unlock()
	calls := l.calls
	l.failing, l.calls = failing, map[string]int{}
	return calls
}

// Under canary-step, the pattern that selects Flagger's canary would select the stable pods, and the bad version would pass.
func TestIntegrationImportedCanaryRuns(t *testing.T) {
	r := deploy(t, harness.NewFixture(2))
	tester := &loadTester{namespace: r.Namespace}
	server := httptest.NewServer(tester)
	t.Cleanup(server.Close)
	file := r.foreignFile(fmt.Sprintf(`apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: %[1]s, namespace: %[2]s}
spec:
  provider: gatewayapi:v1
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  service: {port: 80}
  analysis:
    interval: 10s
    stepWeights: [50]
    metrics: [{name: errors, templateRef: {name: errors}, thresholdRange: {max: 0.05}}]
    webhooks:
      - {name: smoke, type: pre-rollout, url: %[3]q, metadata: {cmd: smoke}}
      - {name: load, url: %[3]q, metadata: {cmd: load}}
---
apiVersion: flagger.app/v1beta1
kind: MetricTemplate
metadata: {name: errors}
spec: {provider: {type: prometheus, address: %[4]q}, query: %[5]q}
`, name, r.Namespace, server.URL, harness.PrometheusURL, errorShare("{{ namespace }}", "{{ target }}-[a-z0-9]+-[a-z0-9]+")))

	bad := r.load(lightLoad)
	tester.reset(true)
	r.says(r.fails(exitFailed, "run"+file+image("v3")), "the smoke test failed")
	equal(t, "calls of the load test before any traffic", tester.reset(false)["load"], 0)
	equal(t, "answers from the version that failed its smoke test", bad.Snapshot().Versions["v3"], 0)
	r.says(r.fails(exitFailed, "run"+file+image("v3-errors")), "errors", "above the maximum")
	r.now(r.Clean(), r.Done("v1"))
	equal(t, "requests lost", bad.Stop().Lost(), 0)

	r.must(r.SyncGateway(t.Context()))
	good := r.load(lightLoad)
	tester.reset(false)
	run, _ := r.startPlan(file + image("v2"))
	r.planPromoted(run)
	r.lostNothing(good)
	if calls := tester.reset(false); calls["smoke"] != 1 || calls["load"] < 2 {
		t.Errorf("want one smoke test, and a call of the load test at each measurement, got %v", calls)
	}
}

func (r *rig) kubectlDoes(line string, more ...string) string {
	r.t.Helper()
	out, err := r.Kubectl(r.t.Context(), append(strings.Fields(line), more...)...)
	r.must(err)
	return out
}

// kubectlSays holds once kubectl prints that.
func (r *rig) kubectlSays(want, line string) harness.Condition {
	return func(ctx context.Context) error {
		got, err := r.Kubectl(ctx, strings.Fields(line)...)
		if err == nil && strings.TrimSpace(got) != want {
			err = fmt.Errorf("kubectl %s prints %q, want %q", line, got, want)
		}
		return err
	}
}

// The steps of docs/from-argo-rollouts.md, against the real controller and under load. Then the same Rollout is the plan.
func TestIntegrationLeavingArgoRollouts(t *testing.T) {
	t.Parallel()
	t.Run("canary", func(t *testing.T) {
		leaveArgoRollouts(t, harness.NewFixture(2).Behind(harness.NginxIngress()), false,
			`canary: {stableService: %[1]s, canaryService: %[1]s-canary, trafficRouting: {nginx: {stableIngress: %[1]s}}, steps: [{setWeight: 50}, {pause: {}}]}`)
	})
	t.Run("blue-green by workloadRef", func(t *testing.T) {
		leaveArgoRollouts(t, harness.NewFixture(2), true, `blueGreen: {activeService: %[1]s, previewService: %[1]s-canary, autoPromotionEnabled: false}`)
	})
}

func leaveArgoRollouts(t *testing.T, fixture harness.Fixture, byRef bool, strategy string) {
	// The lab's Ingress controller sends to a terminating pod until that fails its probe.
	template := harness.Template("v1", env("DRAIN_READY", "false"))
	template.Spec.Containers[0].ReadinessProbe = harness.Probe()
	fixture.Deployment.Spec.Template, fixture.Deployment.Spec.Replicas = template, new(int32(0))
	fixture.Others = []runtime.Object{harness.NewService(canaryName)}
	pods := fmt.Sprintf("workloadRef: {apiVersion: apps/v1, kind: Deployment, name: %s, scaleDown: onsuccess}", name)
	if !byRef {
		text, _ := json.Marshal(template) // An API struct always encodes.
		fixture.Deployment, pods = nil, fmt.Sprintf("selector: {matchLabels: {app: %s}}, template: %s", name, text)
	}
	r := deployForLoad(t, fixture)
	const rollout = "rollouts.argoproj.io/" + name
	r.must(r.CreateYAML(t.Context(), fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: %[1]s}, spec: {replicas: 2, %[2]s, strategy: {"+strategy+"}}}", name, pods)))
	t.Cleanup(func() { _, _ = r.Kubectl(context.WithoutCancel(t.Context()), "delete", "--ignore-not-found", rollout) })
	r.await(r.kubectlSays("Healthy", "get "+rollout+" -o jsonpath={.status.phase}"), r.Serving())
	const pin = "get service " + name + " -o jsonpath={.spec.selector.rollouts-pod-template-hash}"
	if r.kubectlDoes(pin) == "" {
		t.Fatal("Argo has not pinned the Service")
	}
	if !byRef {
		r.must(r.SyncIngress(t.Context()))
	}
	traffic := r.load(fullLoad)

	saved := r.foreignFile(r.kubectlDoes("get -o yaml " + rollout))
	if byRef {
		r.kubectlDoes("patch "+rollout+" --type merge -p", `{"spec": {"workloadRef": {"scaleDown": "never"}}}`)
		r.kubectlDoes("scale deployment/" + name + " --replicas 2")
	} else {
		imported := r.exits(0, r.start(harness.Command{Args: strings.Fields("import --only deployment" + saved)}))
		r.kubectlDoes("apply" + r.foreignFile(imported.Stdout))
	}
	r.kubectlDoes("rollout status --timeout 2m deployment/" + name)
	r.kubectlDoes("patch "+rollout+" --type json -p", `[{"op": "replace", "path": "/spec/strategy", "value": {"canary": {}}}]`)
	r.await(r.kubectlSays("", pin))
	r.must(r.SyncGateway(t.Context()))
	r.kubectlDoes("scale " + rollout + " --replicas 0")
	r.await(r.kubectlSays("", "get pods -l rollouts-pod-template-hash -o name"))
	r.kubectlDoes("delete --cascade=foreground " + rollout)
	r.kubectlDoes("delete service " + canaryName)
	r.now(r.Clean(), r.Done("v1"))

	run, _ := r.startPlan(saved + image("v2"))
	r.await(r.atPlanGate("step-1"))
	if byRef {
		r.now(r.Running("v2", 2, 2))
		equal(t, "answers from v2 before the switch", traffic.Snapshot().Versions["v2"], 0)
	} else {
		r.sees(traffic, "v2")
	}
	r.step("approve --gate step-1")
	r.planPromoted(run)
	r.sees(traffic, "v2")
	r.lostNothing(traffic)
}
