//go:build e2e && integration

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"github.com/canary-step/canary-step/test/harness"
	"github.com/canary-step/canary-step/test/harness/argo"
	"github.com/canary-step/canary-step/test/tekton"
)

// applyRendered renders a plan of two steps, in a namespace that admits only restricted pods.
func (r *shopRig) applyRendered(engine string) {
	r.t.Helper()
	r.admin("label", "namespace", r.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	stepImage, err := harness.StepImage(r.t.Context())
	r.must(err)
	_, file := r.render(engine, r.shopPlan("steps: [{weight: 25, replicas: 1}, {weight: 50, verify: true, approve: true}]"), stepImage)
	r.admin("apply", "-f", file)
}

func TestTektonReleasesThreeWorkloadsTogether(t *testing.T) {
	r := deployShop(t)
	engine, err := tekton.Install(t.Context(), r.App, false)
	r.must(err)
	r.applyRendered("tekton")
	on := &tektonRig{rig: r.rig, engine: engine}
	r.play(func(good bool) {
		run, err := engine.Sample("weighted", nil)
		r.must(err)
		run.Spec.PipelineRef.Name, run.Spec.Params = "shop", v1.Params{{Name: "image", Value: *v1.NewStructuredValues(shopImage(good))}}
		started := on.launch(run)
		if !good {
			on.ends(started, "Failed", "stage-1=0 stage-2=11 abort=0")
			return
		}
		on.reaches(started, "approval-2")
		r.step("approve --gate step-2") // It names the front end, and the gate is in the API's record.
		on.ends(started, "Completed", "stage-1=0 stage-2=0 approval-2=0 finalize=0")
	})
	r.promotedInOrder()
}

func TestArgoReleasesThreeWorkloadsTogether(t *testing.T) {
	r := deployShop(t)
	client, err := argo.Install(t.Context(), r.App)
	r.must(err)
	r.applyRendered("argo")
	r.must(client.SyncTemplates(t.Context()))
	on := &argoRig{rig: r.rig, client: client}
	r.play(func(good bool) {
		w, err := client.Submit(t.Context(), "shop", argo.Parameters{"image": shopImage(good)})
		r.must(err)
		if !good {
			on.ends(w, "Failed", "stage-1=0 stage-2=11 abort=0")
			return
		}
		on.until(w, argo.Status.Suspended)
		r.must(w.Answer(t.Context(), "yes"))
		on.ends(w, "Succeeded", "stage-1=0 stage-2=0 promote=0")
	})
	r.promotedInOrder()
}

// The workflow's jobs run on a stand-in for GitHub's runner, and the owner is kubectl.
func TestIntegrationTheOwnerPromotesThreeWorkloadsTogether(t *testing.T) {
	r := deployShop(t)
	r.checkout = t.TempDir()
	for file, worker := range map[string]string{"good": "v2", "bad": badWorker} {
		text, err := r.Manifests(shopDeployment("api", "v2"), shopDeployment("worker", worker), shopDeployment(name, "v2"))
		r.must(err)
		r.must(os.WriteFile(filepath.Join(r.checkout, file), []byte(text), 0o600))
	}
	g := newGitHubChart(r.chartRig, r.shopPlan("manifest: [cat, <<.Image>>]\npromote: [kubectl, apply, -n, <<.Namespace>>, -f, <<.Image>>]\nsteps: [{weight: 50, verify: true}]"))
	r.play(func(good bool) {
		if good {
			equal(t, "the jobs", g.release("good", "stage-1", "promote"), "stage-1=0 promote=0")
		} else {
			equal(t, "the jobs", g.release("bad", "stage-1", "promote"), "stage-1=11 rollback=0")
		}
	})
}
