package cli

import (
	"context"
	"os"
	"slices"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/wrap"
	"github.com/canary-step/canary-step/internal/wrap/hooks/pod"
	"github.com/canary-step/canary-step/pkg/steps"
)

func hookAction(in *input) action {
	if in.operand == "pre" {
		return preHook(in)
	}
	in.refuse("only pre starts a release", "plan", "manifest", "helm-release", "retry-rejected", "staged", "job", "release")
	act := map[string]action{"post": pod.Post, "fail": pod.Fail}[in.operand]
	if act == nil {
		in.failf("unknown hook %q\nUse pre, post or fail.", in.operand)
	}
	return act
}

func preHook(in *input) action {
	staged, listed, job := in.on("staged"), in.text("manifest") != "", in.text("job")
	if staged == (manifestFlag(in) != "") {
		in.failf("the hook needs one manifest\nGive either --staged, --manifest or --helm-release.")
	}
	if path := in.text("helm-release"); path != "" && path != "-" {
		if _, err := os.Stat(path); err != nil {
			in.failf("Helm's record of this revision is not in the hook's namespace\nUse Helm's default storage, in Secrets. For Argo CD, use render argocd.")
		}
	}
	file := readPlan(in)
	if file == nil {
		return nil
	}
	refuseWavesInHooks(in, file)
	p, source, retry := hookStages(in, file), readSource(in), in.on("retry-rejected")
	return func(ctx context.Context, opts steps.Options) (_ steps.Result, err error) {
		if staged {
			source.Manifest, err = pod.Staged(ctx, opts)
		} else if listed {
			err = pod.CheckListed(ctx, opts, source.Manifest)
		}
		if err != nil {
			return steps.Result{Release: opts.Release}, err
		}
		for i := range p.Stages {
			p.Stages[i].Source, p.Stages[i].RetryRejected = source, retry
		}
		return pod.Pre(ctx, opts, p, job)
	}
}

// hookStages is readStages, but lets variables stand in for the flags of a check, as they do in a rendered pipeline. That is
// how a credential comes from a Secret.
func hookStages(in *input, file *plan.Plan) steps.Plan {
	p := steps.Plan{ID: file.ID, Bake: readPlanBake(in, file, true)}
	for i, s := range file.Stages {
		flags := inputOf(wrap.StageArgs(s))
		flags.Getenv = func(name string) string {
			if slices.ContainsFunc(command.VerifyFlags(), func(f command.Flag) bool { return f.Env() == name }) {
				return in.Getenv(name)
			}
			return ""
		}
		stage := readStage(flags)
		if flags.err != nil {
			in.failf("stage %d: %w", i+1, flags.err)
		}
		stage.Approve, stage.ApprovalTimeout = s.Approve, s.ApprovalTimeout
		p.Stages = append(p.Stages, stage)
	}
	return p
}
