package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/test/harness"
	"github.com/canary-step/canary-step/test/tekton"
)

// tektonDriver runs the shipped approval-gated Pipeline, and approves its gate as a person would.
type tektonDriver struct {
	app    *harness.App
	out    *log.Logger
	engine *tekton.Engine
}

func newTekton(ctx context.Context, app *harness.App, out *log.Logger) (driver, error) {
	out.Print("$ kubectl apply -k deploy/tekton")
	engine, err := tekton.Install(ctx, app, false)
	return tektonDriver{app, out, engine}, err
}

func (d tektonDriver) release(ctx context.Context, r release) error {
	run, err := d.start(ctx, r)
	if err != nil {
		return err
	}
	var approved bool
	var approveErr error
	shown := map[string]bool{}
	state, err := run.Until(ctx, func(state tekton.State) bool {
		for _, task := range state.Tasks {
			if task.Done && !shown[task.Name] {
				shown[task.Name] = true
				d.out.Printf("task %s, exit %s: %s", task.Name, task.Outcome, task.Results["message"])
			}
		}
		if !approved && state.Task("approval").Outcome == "running" {
			approved, approveErr = d.approve(ctx)
		}
		return approveErr != nil
	})
	if err := errors.Join(err, approveErr); err != nil {
		return err
	}
	want := "stage-1=0 approval=0 stage-2=0 finalize=0"
	if r.bad {
		want = "stage-1=11 abort=0"
	}
	if state.Trail() != want {
		return fmt.Errorf("want the tasks %s, got %+v", want, state)
	}
	return nil
}

func (d tektonDriver) start(ctx context.Context, r release) (*tekton.Run, error) {
	params := map[string]string{
		"style": style,
		"image": harness.Image(r.version), "prometheus": tekton.PrometheusURL, "query": errorRatio, "max": maxErrorRatio,
		"interval": "1s", "min-duration": "8s",
	}
	for i, weight := range r.weights {
		params[fmt.Sprint("weight-", i+1)] = strconv.Itoa(weight)
	}
	file := r.version + ".yaml"
	if len(r.env) > 0 {
		params["image"], params["manifest"] = "", file
	}
	sample, err := d.engine.Sample("approval-gated", params)
	if err != nil {
		return nil, err
	}
	if len(r.env) > 0 {
		deployment := harness.NewFixture(replicas).Deployment
		deployment.Spec.Template = template(r.version, r.env...)
		text, err := yaml.Marshal(deployment)
		if err != nil {
			return nil, fmt.Errorf("encode the manifest: %w", err)
		}
		if err := d.engine.Mount(ctx, sample, file, text); err != nil {
			return nil, err
		}
	}
	d.out.Printf("$ kubectl create -f run.yaml   # a PipelineRun of %s, for %s", sample.Spec.PipelineRef.Name, params["image"]+params["manifest"])
	return d.engine.Start(ctx, sample)
}

// approve answers the gate, if it is open yet.
func (d tektonDriver) approve(ctx context.Context) (bool, error) {
	status, err := d.app.Run(ctx, d.app.Step("status"))
	if err != nil || !strings.Contains(status.Stdout, `"gate"`) {
		return false, err
	}
	d.out.Printf("$ canary-step approve --workload %s", d.app.Workload)
	result, err := d.app.Run(ctx, d.app.Step("approve"))
	if err == nil && result.Exit != 0 {
		err = errors.New(result.String())
	}
	return true, err
}
