package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/test/harness"
)

const rollouts harness.Resource = "rollouts.v1alpha1.argoproj.io"

// A side is one way to take the race's app from v1 to v2. Only release is timed.
type side struct {
	name     string
	lossless bool // a failed request fails the run
	fixture  harness.Fixture
	prepare  func(context.Context, *harness.App) error
	release  func(ctx context.Context, app *harness.App, progress io.Writer) error
	finished func(*harness.App) harness.Condition // the side's own view of a release that has ended well
	remove   func(context.Context, *harness.App) error
}

// raceFixture has pods that take 5 s to be ready, behind an Ingress, which both sides can split with no plugin. They
// fail their probe once told to stop, because the lab's Ingress controller sends to a terminating pod until it does.
func raceFixture() harness.Fixture {
	fixture := harness.NewFixture(replicas).Behind(harness.NginxIngress())
	template := harness.Template("v1", corev1.EnvVar{Name: "READY_AFTER", Value: "5s"}, corev1.EnvVar{Name: "DRAIN_READY", Value: "false"})
	template.Annotations = nil // Nothing needs to scrape them.
	template.Spec.Containers[0].ReadinessProbe = harness.Probe()
	fixture.Deployment.Spec.Template = template
	return fixture
}

func ourSide(s scene, style, maxSurge string) side {
	const file = "plan.yaml"
	fixture := raceFixture()
	fixture.Deployment.Spec.Strategy.RollingUpdate.MaxSurge = new(intstr.Parse(maxSurge))
	plan := fmt.Sprintf("workload: deployment/%s\nstyle: %s\nsettle: %s\nsteps: %s\n", harness.Name, style, settle, s.steps)
	if s.prestart && style == "surge" {
		plan += "prestart: true\n"
	}
	return side{
		name: "canary-step, maxSurge " + maxSurge, lossless: true, fixture: fixture,
		prepare: func(_ context.Context, app *harness.App) error {
			return os.WriteFile(filepath.Join(app.Dir, file), []byte(plan), 0o600)
		},
		release: func(ctx context.Context, app *harness.App, progress io.Writer) error {
			_, err := succeed(ctx, app, harness.Command{Args: []string{"run", "-f", file, "--image", harness.Image("v2")}, Progress: progress})
			return err
		},
		finished: func(app *harness.App) harness.Condition {
			return harness.All(app.Done("v2"), app.Clean())
		},
		remove: func(context.Context, *harness.App) error { return nil },
	}
}

func canaryStrategy(steps string) string {
	return fmt.Sprintf(`canary: {stableService: %[1]s, canaryService: %[2]s, trafficRouting: {nginx: {stableIngress: %[1]s}},
  scaleDownDelaySeconds: %.0[3]f, steps: %[4]s}`, harness.Name, harness.CanaryName, settle.Seconds(), steps)
}

func blueGreenStrategy() string {
	return fmt.Sprintf(`blueGreen: {activeService: %s, previewService: %s, autoPromotionEnabled: true, scaleDownDelaySeconds: %.0f}`,
		harness.Name, harness.CanaryName, settle.Seconds())
}

func rolloutsSide(s scene) side {
	fixture := raceFixture()
	template := fixture.Deployment.Spec.Template
	fixture.Deployment, fixture.Others = nil, []runtime.Object{harness.NewService(harness.CanaryName)}
	return side{
		name: "Argo Rollouts", fixture: fixture,
		// The Rollout comes after the Services and the Ingress, since it is invalid without them.
		prepare: func(ctx context.Context, app *harness.App) error {
			rollout, err := newRollout(template, s.strategy)
			if err != nil {
				return err
			}
			if err := app.Create(ctx, rollout); err != nil {
				return err
			}
			return harness.Await(ctx, rolloutHealthy(app))
		},
		release: func(ctx context.Context, app *harness.App, _ io.Writer) error {
			return app.Patch(ctx, rollouts, harness.Name,
				fmt.Sprintf(`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": %q}]`, harness.Image("v2")))
		},
		finished: rolloutHealthy,
		remove: func(ctx context.Context, app *harness.App) error {
			return app.Delete(ctx, rollouts, harness.Name)
		},
	}
}

func newRollout(template corev1.PodTemplateSpec, strategy string) (*unstructured.Unstructured, error) {
	pod, encoding := runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
	var fields map[string]any
	if err := errors.Join(encoding, yaml.Unmarshal([]byte(strategy), &fields)); err != nil {
		return nil, fmt.Errorf("make the Rollout: %w", err)
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": map[string]any{"name": harness.Name},
		"spec": map[string]any{
			"replicas": int64(replicas), "selector": map[string]any{"matchLabels": map[string]any{"app": harness.Name}},
			"template": pod, "strategy": fields,
		},
	}}, nil
}

func rolloutHealthy(app *harness.App) harness.Condition {
	return func(ctx context.Context) error {
		rollout, err := app.Dynamic.Resource(groupVersion(rollouts)).Namespace(app.Namespace).Get(ctx, harness.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status, _ := rollout.Object["status"].(map[string]any)
		if status["phase"] != "Healthy" || status["observedGeneration"] != fmt.Sprint(rollout.GetGeneration()) {
			return fmt.Errorf("rollout/%s is %v at generation %v: %v", harness.Name, status["phase"], status["observedGeneration"], status["message"])
		}
		return nil
	}
}

func groupVersion(resource harness.Resource) schema.GroupVersionResource {
	parsed, _ := schema.ParseResourceArg(string(resource))
	return *parsed
}
