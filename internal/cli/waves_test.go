package cli

import (
	"net/http"
	"strings"
	"testing"
)

const wavesPlan = "workload: deployment/web\nsteps: [{replicas: 1}]\nwaves: [{targets: [c], bake: 1h}, {targets: [eu, us], parallel: 1}]\n"

func TestRenderWaves(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	t.Chdir(r.dir)
	r.write("plan.yaml", "# $$ and $HOME\r\n"+wavesPlan)
	for engine, wants := range map[string][]string{
		"tekton": {"# $$$$ and $HOME\n", "matrix:", "secretName: $(params.kubeconfig-secret)", "value: 9s"},
		"argo":   {`# $$$$ and $$HOME\n`, "dag:", "depends: after-wave-1.Succeeded", "parallelism: 1", "value: 9s"},
		"github": {`# $$ and $HOME\n`, "target: [eu, us]", "max-parallel: 1", "needs.after-wave-2.result != 'success'", "INPUT_SETTLE: 9s"},
	} {
		got := r.run("render " + engine + " -f plan.yaml --step-image example.test/step:1 --settle 9s")
		for _, want := range wants {
			r.expect(got, 0, want)
		}
	}
	r.write("plan.yaml", strings.Split(wavesPlan, "waves")[0]+"waves: [{targets: [{namespace: a}, {namespace: b}]}]")
	if got := r.run("render argo -f plan.yaml"); got.code != 0 || strings.Contains(got.stdout, "kubeconfig") {
		t.Errorf("namespaces of the engine's own cluster need no kubeconfig: %+v", got)
	}
}

func TestWavesThatCannotBeRendered(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	t.Chdir(r.dir)
	const image = " --step-image example.test/step:1"
	for _, c := range []struct{ engine, plan, want string }{
		{"helm" + image, wavesPlan, "cannot follow the plan's waves"},
		{"argocd --chart ." + image, wavesPlan, "cannot follow the plan's waves"},
		{"flux" + image, wavesPlan, "cannot follow the plan's waves"},
		{"tekton", wavesPlan, "Add --step-image"},
		{"tekton" + image, wavesPlan + "# $(params.image)", `the plan has "$("`},
		{"argo", wavesPlan + "# {{item}}", `has "{{"`},
		{"github", strings.Replace(wavesPlan, "1h", "6h", 1), "GitHub ends one after 6h"},
		{"argo", wavesPlan + "promote: [helm]", "Give each the same image"},
		{"argo", wavesPlan + "promote: {command: [helm], image: a}\nmanifest: {command: [helm], image: b}", "Give each the same image"},
		{"argo", wavesPlan + "promote: {command: [helm], image: a, serviceAccount: b}", "Remove serviceAccount"},
	} {
		r.write("plan.yaml", c.plan)
		r.expect(r.run("render "+c.engine+" -f plan.yaml"), 10, c.want)
	}
	r.write("plan.yaml", wavesPlan)
	r.expect(r.run("hook pre -f plan.yaml --staged"), 10, "cannot follow the plan's waves")
	r.expect(r.run("run -f plan.yaml --image web:2"), 10, `no context "eu"`)
	if r.requests.Load() > 0 {
		t.Errorf("%d requests", r.requests.Load())
	}
}
