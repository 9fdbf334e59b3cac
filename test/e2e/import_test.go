//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/canary-step/canary-step/test/harness"
)

// foreignFile writes another tool's objects, and returns the flag that gives them as a plan.
func (r *rig) foreignFile(text string) string {
	r.t.Helper()
	file := filepath.Join(r.t.TempDir(), "objects.yaml")
	r.must(os.WriteFile(file, []byte(text), 0o600))
	return " -f " + file
}

// errorShare is a query for the pods whose names fit a pattern.
func errorShare(namespace, pods string) string {
	series := fmt.Sprintf(`http_requests_total{namespace="%s", pod=~"%s"`, namespace, pods)
	return `(sum(rate(` + series + `, code=~"5.."}[10s])) or vector(0)) / sum(rate(` + series + `}[10s]))`
}

// The background analysis selects the new pods by Argo's hash. It ends the bad release, which nobody approves.
func TestImportedRolloutRuns(t *testing.T) {
	r := deploy(t, harness.NewFixture(2))
	files := r.foreignFile(fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: %[1]s}
spec:
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  strategy:
    canary:
      stableService: %[1]s
      canaryService: %[1]s-next
      scaleDownDelaySeconds: 3
      trafficRouting: {plugins: {argoproj-labs/gatewayAPI: {httpRoute: %[1]s}}}
      analysis:
        templates: [{templateName: errors}]
        args: [{name: hash, valueFrom: {podTemplateHashValue: Latest}}]
      steps: [{setWeight: 50}, {pause: {}}]
`, name)) + r.foreignFile(fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: errors}
spec:
  args: [{name: hash}]
  metrics:
    - name: errors
      interval: 1s
      failureLimit: 1
      successCondition: result[0] < 0.05
      provider: {prometheus: {address: %q, query: %q}}
`, harness.PrometheusURL, errorShare(r.Namespace, name+"-{{args.hash}}-.*")))

	bad := r.load(lightLoad)
	r.says(r.fails(exitFailed, "run"+files+image("v3-errors")), "errors", "success condition")
	r.now(r.Clean(), r.Done("v1"))
	equal(t, "requests lost", bad.Stop().Lost(), 0)

	r.must(r.SyncGateway(t.Context()))
	good := r.load(lightLoad)
	run, _ := r.startPlan(files + image("v2"))
	r.await(r.atPlanGate("step-1"))
	r.now(r.Weight(50))
	r.step("approve --gate step-1")
	equal(t, "verdict", r.planPromoted(run).Verdict, "pass")
	r.lostNothing(good)
}

// A weight must not turn into a share of the pods when nothing can route it. Blue-green needs only the Service.
func TestImportedRolloutWithNoRoute(t *testing.T) {
	fixture := harness.NewFixture(2)
	fixture.Route = nil
	r := simulate(t, fixture)
	rollout := func(strategy string) string {
		return r.foreignFile(fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: %[1]s}, "+
			"spec: {workloadRef: {kind: Deployment, name: %[1]s}, strategy: {"+strategy+"}}}", name))
	}
	refused := r.fails(exitInvalid, "run"+rollout("canary: {stableService: %[1]s, trafficRouting: {smi: {}}, steps: [{pause: {}}, {setWeight: 5}]}")+image("v2"))
	r.says(refused, "route")
	r.wroteNothing(refused)

	run, _ := r.startPlan(rollout("blueGreen: {activeService: %[1]s, autoPromotionEnabled: false}") + image("v2"))
	r.await(r.atPlanGate("step-1"))
	r.now(r.Running("v2", 2, 2), r.Split("v1", "v2"))
	r.step("approve --gate step-1")
	r.exits(0, run)
	r.now(r.Done("v2"), r.Unpinned(), r.Gone(harness.Services, canaryName))
}
