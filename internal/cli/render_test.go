package cli

import (
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestRenderWritesOnlyItsOwnFiles(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	t.Chdir(r.dir)
	if err := os.Mkdir("app", 0o700); err != nil {
		t.Fatal(err)
	}
	r.write("plan.yaml", smallPlan)
	r.write("app/kustomization.yaml", "resources: []")
	const line = "render argocd -f plan.yaml --kustomization app --out canary"
	for range 2 {
		r.expect(r.run(line), 0, "add canary to the Application's sources")
	}
	if got := r.read("canary/kustomization.yaml"); !strings.Contains(got, "[../app, hooks.yaml]") {
		t.Errorf("got %s", got)
	}
	r.write("canary/hooks.yaml", "the user's")
	r.expect(r.run(line), 10, "not a file of render's")
	if got := r.read("canary/hooks.yaml"); got != "the user's" {
		t.Errorf("got %s", got)
	}
}

func TestHooksRefuseBadFlags(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	t.Chdir(r.dir)
	r.write("plan.yaml", smallPlan)
	for line, want := range map[string]string{
		"render tekton -f plan.yaml --with-secrets":    "--with-secrets has no effect",
		"render helm -f plan.yaml --chart .":           "--chart has no effect",
		"hook --workload deployment/web":               "Use pre, post or fail",
		"hook post --workload deployment/web --staged": "--staged has no effect",
		"hook pre -f plan.yaml":                        "needs one manifest",
		"hook pre -f plan.yaml --helm-release absent":  "use render argocd",
	} {
		r.expect(r.run(line), 10, want)
	}
	if r.requests.Load() > 0 {
		t.Errorf("%d requests", r.requests.Load())
	}
}

func TestAHooksChecksTakeVariablesAndItsStagesDoNot(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	r.write("plan.yaml", "{workload: deployment/web, steps: [{weight: 10}, {weight: 20, verify: {prometheus: 'http://p'}}]}")
	env := map[string]string{"CANARY_STEP_PLAN": r.path("plan.yaml"), "CANARY_STEP_PROMETHEUS_HEADER": "Authorization=x", "CANARY_STEP_REPLICAS": "9"}
	in := &input{Process: Process{Getenv: func(key string) string { return env[key] }}, values: map[string]*value{}}
	stages := hookStages(in, readPlan(in)).Stages
	if in.err != nil || stages[0].Verify != nil || stages[1].Replicas != "" || len(stages[1].Verify.Checks[0].PrometheusHeaders) != 1 {
		t.Errorf("got %+v, %v", stages, in.err)
	}
}

func TestARenderedHoldAllowsThePlansOverlap(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	t.Chdir(r.dir)
	const plan = "workload: deployment/web\nallowOverlap: true\nsteps: [{weight: 20}]\n"
	r.write("plain.yaml", plan)
	r.write("delivering.yaml", plan+"deliver: {image: helm, command: [helm, upgrade]}\n")
	for _, engine := range []string{"tekton", "argo", "github"} {
		mentions := func(file string) int {
			result := r.run("render " + engine + " -f " + file)
			r.expect(result, 0, "")
			return strings.Count(strings.ToLower(result.stdout), "overlap")
		}
		if plain, delivering := mentions("plain.yaml"), mentions("delivering.yaml"); plain == 0 || delivering <= plain {
			t.Errorf("%s has the flag %d times for a stage, and %d times with a hold before it", engine, plain, delivering)
		}
	}
}
