//go:build e2e && integration

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"github.com/canary-step/canary-step/test/harness"
	"github.com/canary-step/canary-step/test/harness/argo"
)

// applyWatchedPlan renders a plan with a watched approval and a bake, as the pipeline "watched".
func (r *rig) applyWatchedPlan(engine string) {
	r.t.Helper()
	stepImage, err := harness.StepImage(r.t.Context())
	r.must(err)
	plan := r.planFile("name: watched\n" + watchedLoad + "watch: true\nbake: 1h\nsteps: [{weight: 50, pause: 2s, approve: true}]")
	file := filepath.Join(r.Dir, "rendered.yaml")
	text := r.exits(0, r.start(harness.Command{Args: strings.Fields("render " + engine + " --step-image " + stepImage + plan)})).Stdout
	r.must(os.WriteFile(file, []byte(text), 0o600))
	_, err = r.Kubectl(r.t.Context(), "apply", "-f", file)
	r.must(err)
}

// approveAndSpoilTheBake takes the release of v2 to its bake, and there makes it fail.
func (r *rig) approveAndSpoilTheBake() {
	r.t.Helper()
	r.await(r.atPlanGate("step-1"))
	r.step("approve --gate step-1")
	// The engine starts a pod, and then that starts the two new ones in turn.
	r.must(harness.AwaitWithin(r.t.Context(), 3*time.Minute, func(context.Context) error {
		if place := r.planPlace(); place.Phase != "succeeded" {
			return fmt.Errorf("want a promotion, got %+v", place)
		}
		return nil
	}))
	r.await(r.Drained())
	r.goBad("v2")
}

func TestTektonWatchesAndBakes(t *testing.T) {
	r := deployTekton(t, false)
	r.applyWatchedPlan("tekton")
	run, err := r.engine.Sample("weighted", nil)
	r.must(err)
	run.Spec.PipelineRef.Name, run.Spec.Params = "watched", v1.Params{{Name: "image", Value: *v1.NewStructuredValues(harness.Image("v2"))}}
	started := r.launch(run)
	r.reaches(started, "approval-1")
	r.approveAndSpoilTheBake()
	r.ends(started, "Failed", "stage-1=0 approval-1=0 finalize=11 abort=0")
	r.now(r.Clean(), r.Done("v1"))
}

func TestArgoWatchesAndBakes(t *testing.T) {
	r := deployArgo(t)
	r.applyWatchedPlan("argo")
	r.must(r.client.SyncTemplates(t.Context()))
	w, err := r.client.Submit(t.Context(), "watched", argo.Parameters{"image": harness.Image("v2")})
	r.must(err)
	r.until(w, argoRuns("gate-1"))
	r.approveAndSpoilTheBake()
	r.ends(w, "Failed", "stage-1=0 gate-1=0 promote=11 abort=0")
	r.settledOn("v1")
}
