package main

import (
	"context"
	"fmt"
	"log"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/test/harness"
	"github.com/canary-step/canary-step/test/harness/argo"
)

// workflows is the driver that submits the shipped weighted workflow to Argo.
type workflows struct {
	app    *harness.App
	out    *log.Logger
	client *argo.Client
}

func newArgo(ctx context.Context, app *harness.App, out *log.Logger) (driver, error) {
	out.Print("$ kubectl apply -k deploy/argo")
	client, err := argo.Install(ctx, app)
	return workflows{app: app, out: out, client: client}, err
}

func (d workflows) release(ctx context.Context, r release) error {
	parameters := argo.Parameters{
		"style":    style,
		"workload": d.app.Workload, "first-weight": strconv.Itoa(r.weights[0]), "second-weight": strconv.Itoa(r.weights[1]),
		"prometheus": argo.PrometheusURL, "query": errorRatio, "max": maxErrorRatio, "interval": "1s", "min-duration": "8s",
	}
	flag, value, err := d.source(ctx, r)
	if err != nil {
		return err
	}
	parameters[flag] = value
	const name = "canary-step-weighted"
	d.out.Printf("# Submitting %s with %s=%s.", name, flag, value)
	workflow, err := d.client.Submit(ctx, name, parameters)
	if err != nil {
		return err
	}
	shown, caught := map[string]bool{}, false
	status, err := workflow.Await(ctx, func(status argo.Status) bool {
		for _, pod := range status.Pods() {
			if message := pod.Result("message"); message != "" && pod.Outputs.ExitCode != "" && !shown[pod.ID] {
				shown[pod.ID] = true
				caught = caught || pod.Result("verdict") == "fail"
				d.out.Printf("%s: %s (exit %s)", pod.Step(), message, pod.Outputs.ExitCode)
			}
		}
		return status.Ended()
	})
	if err == nil && status.Phase != "Succeeded" && !caught {
		return fmt.Errorf("workflow %s: %s", workflow.Name, status)
	}
	return err
}

// source returns the parameter that names the new version. A manifest goes into the ConfigMap that the steps mount.
func (d workflows) source(ctx context.Context, r release) (name, value string, err error) {
	if len(r.env) == 0 {
		return "image", harness.Image(r.version), nil
	}
	deployment := harness.NewFixture(replicas).Deployment
	deployment.Spec.Template = template(r.version, r.env...)
	text, err := yaml.Marshal(deployment)
	if err != nil {
		return "", "", fmt.Errorf("encode the manifest: %w", err)
	}
	file := r.version + ".yaml"
	return "manifest", "/files/" + file, d.app.Create(ctx, &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: "canary-step-files"},
		Data:       map[string]string{file: string(text)},
	})
}
