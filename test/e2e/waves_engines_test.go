//go:build e2e && integration

package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	v1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/test/harness"
	"github.com/canary-step/canary-step/test/harness/argo"
	"github.com/canary-step/canary-step/test/tekton"
)

// engineRun runs the rendered pipeline to its end. It returns the run's uid, whether it succeeded, and its pods' logs.
type engineRun func(params map[string]string) (uid string, succeeded bool, logs string)

// onEngine installs the pipeline for a plan in a restricted namespace, with the kubeconfig in its Secret.
func onEngine(r *rig, engine, plan, kubeconfig string) string {
	r.t.Helper()
	c := &chartRig{rig: r}
	c.admin("label", "namespace", r.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	c.admin("create", "secret", "generic", "canary-step-kubeconfig", "--from-file=kubeconfig="+kubeconfig)
	stepImage, err := harness.StepImage(r.t.Context())
	r.must(err)
	text, file := c.render(engine, plan, stepImage)
	c.admin("apply", "-f", file)
	return text
}

func wavesOnTekton(r *rig, plan, kubeconfig string) engineRun {
	r.t.Helper()
	engine, err := tekton.Install(r.t.Context(), r.App, false)
	r.must(err)
	text := onEngine(r, "tekton", plan, kubeconfig)
	return func(params map[string]string) (string, bool, string) {
		run, err := engine.Sample("weighted", nil)
		r.must(err)
		r.must(yaml.UnmarshalStrict([]byte(regexp.MustCompile(`(?m)^#   (.*)`).FindStringSubmatch(text)[1]), &run.Spec))
		run.Spec.PipelineRef.Name, run.Spec.Params = "web", nil
		for key, value := range params {
			run.Spec.Params = append(run.Spec.Params, v1.Param{Name: key, Value: *v1.NewStructuredValues(value)})
		}
		files := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "canary-step-files"}, Optional: new(true)}
		run.Spec.Workspaces = []v1.WorkspaceBinding{{Name: "files", ConfigMap: files}}
		run.Spec.TaskRunTemplate.PodTemplate = &pod.Template{SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true), RunAsUser: new(int64(1000))}}
		started, err := engine.Start(r.t.Context(), run)
		r.must(err)
		state, err := started.Wait(r.t.Context())
		r.must(err)
		r.t.Log(state.Trail(), state.Message)
		return started.UID, slices.Contains([]string{"Succeeded", "Completed"}, state.Reason), logsOf(r, "tekton.dev/pipelineRun="+started.Name)
	}
}

func wavesOnArgo(r *rig, plan, kubeconfig string) engineRun {
	r.t.Helper()
	client, err := argo.Install(r.t.Context(), r.App)
	r.must(err)
	onEngine(r, "argo", plan, kubeconfig)
	r.must(client.SyncTemplates(r.t.Context()))
	return func(params map[string]string) (string, bool, string) {
		w, err := client.Submit(r.t.Context(), "web", params)
		r.must(err)
		status, err := w.Await(r.t.Context(), argo.Status.Ended)
		r.must(err)
		r.t.Log(status)
		return w.UID, status.Phase == "Succeeded", logsOf(r, "workflows.argoproj.io/workflow="+w.Name)
	}
}

func logsOf(r *rig, selector string) string {
	return (&chartRig{rig: r}).admin("logs", "-l", selector, "--tail=-1", "--all-containers")
}

// playWaves fails in the second wave, and then has a second run take the release up without the cluster that is down.
func playWaves(t *testing.T, install func(r *rig, plan, kubeconfig string) engineRun) {
	fixture := harness.NewFixture(1)
	fixture.Deployment.Spec.Template = tektonTemplate("v1")
	w := withSecondCluster(deploy(t, fixture))
	run, traffic := install(w.rig, w.plan(""), w.kubeconfig()), w.load(lightLoad)

	w.bad.Store(true)
	id, succeeded, logs := run(map[string]string{"image": harness.Image("v2")})
	equal(t, "the first run's success", succeeded, false)
	w.shows(logs, "release "+id+" has not passed eu-2", `home +undone`, `eu-1 +undone`, `us +pending`, `down +unreachable`)
	w.run("v1", "v1", "v1", "v1")

	w.bad.Store(false)
	_, succeeded, logs = run(map[string]string{"image": harness.Image("v2"), "release": id, "retry-rejected": "true", "skip": "down"})
	equal(t, "the second run's success", succeeded, true)
	w.shows(logs, "release "+id+": wave rest has passed")
	w.run("v2", "v2", "v2", "v2")
	if strings.Contains(logs, w.contexts.AuthInfos["us"].Token) {
		t.Error("a token is in the logs")
	}
	w.lostNothing(traffic)
}

func TestTektonRunsWaves(t *testing.T) { playWaves(t, wavesOnTekton) }

func TestArgoRunsWaves(t *testing.T) { playWaves(t, wavesOnArgo) }

// playHelmInWaves has Helm promote from a job's pod. The job's own account may not, and the context's user may.
func playHelmInWaves(t *testing.T, install func(r *rig, plan, kubeconfig string) engineRun) {
	r := deployChart(t)
	r.helm("package", filepath.Join(r.checkout, "chart"), "--destination", r.Dir)
	r.admin("create", "configmap", "canary-step-files", "--from-file=web.tgz="+filepath.Join(r.Dir, "web-1.0.0.tgz"))
	contexts, kubeconfig := harness.Contexts(map[string]*harness.App{"home": r.App}), filepath.Join(r.Dir, "fleet.kubeconfig")
	contexts.AuthInfos["home"].Token = strings.TrimSpace(r.admin("create", "token", "deployer"))
	r.must(clientcmd.WriteToFile(*contexts, kubeconfig))
	run := install(r.rig, r.planFile(`name: web
steps: [{replicas: 1}]
waves: [{targets: [home]}]
manifest: [/helm, template, web, ./web.tgz, --set-literal, tag=<<.Image>>]
promote: {command: [/helm, upgrade, web, ./web.tgz, --wait, --set-literal, tag=<<.Image>>], image: "lab.local/helm:lab"}`), kubeconfig)
	_, succeeded, logs := run(map[string]string{"image": goodTag})
	if !succeeded {
		t.Fatal(logs)
	}
	r.keptSecret(logs)
	r.now(r.Clean(), r.Done(goodTag))
	r.owns(goodTag, 2)
}

func TestTektonRunsHelmInWaves(t *testing.T) { playHelmInWaves(t, wavesOnTekton) }

func TestArgoRunsHelmInWaves(t *testing.T) { playHelmInWaves(t, wavesOnArgo) }
