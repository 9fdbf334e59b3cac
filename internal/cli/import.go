package cli

import (
	"fmt"
	"slices"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/pkg/steps"
)

// runImport prints the translation once the plan has passed what render asks of one.
func runImport(in *input, c command.Command) (steps.Result, error) {
	in.command = c
	for _, flag := range command.Common() {
		if flag.Name != "results-dir" {
			in.refuse("import only prints what the files say", flag.Name)
		}
	}
	only := in.text("only")
	if only != "" && only != "plan" && only != "deployment" {
		in.failf("unknown --only %q\nUse plan or deployment.", only)
	}
	if in.err != nil {
		return steps.Result{}, in.err
	}
	file := readPlan(in)
	if in.err != nil {
		return steps.Result{}, in.err
	}
	stages, text := readStages(in, file), in.imported.Plan
	switch deployment := in.imported.Deployment; {
	case text == nil:
		in.failf("the file is a plan or a Kruise Rollout, which needs no import\nGive it to run, check or render as it is.")
	case only == "deployment" && deployment == nil:
		in.failf("the file has no pod template, so there is no Deployment to print\nUse the one that it names, %s.", file.Common.Get("workload"))
	case only == "deployment":
		text = deployment
	case only == "" && deployment != nil:
		text = slices.Concat(text, []byte("---\n"), deployment)
	}
	if in.err != nil {
		return steps.Result{}, in.err
	}
	if err := stages.Validate(steps.Options{Workload: in.text("workload"), Services: in.list("service"), Routes: in.list("route")}); err != nil {
		return steps.Result{}, fault.Invalid.Errorf("%w", err)
	}
	if _, err := in.Stdout.Write(text); err != nil {
		return steps.Result{}, fmt.Errorf("write the plan: %w", err)
	}
	in.Stdout = in.log // Standard output is the plan.
	return steps.Result{Message: fmt.Sprintf("plan %s is imported", file.ID)}, nil
}
