package github

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/wrap"
)

// chain is a workflow's jobs, each of which needs the one before it.
type chain struct {
	plan *plan.Plan
	call caller
	jobs mapping
	// before is the last stage so far. Its gate is on the next job.
	before plan.Stage
}

// jobs returns the id, any delivery, each stage, the promotion and the rollback.
func jobs(p *plan.Plan, call caller) (mapping, error) {
	c, patience := &chain{plan: p, call: call, jobs: mapping{idJob()}}, wrap.Patience(p.Common)
	if p.Delivery.Do().Given() {
		// In one job, so that a re-run cannot deliver without the hold.
		var holding mapping
		for _, arg := range wrap.HoldArgs(p) {
			holding = append(holding, set(arg.Name, arg.Value))
		}
		hold := c.step("hold", nil, holding)
		c.add("deliver", commandRights(p), 2*patience, c.checkedOut(p.Checkout.Push, hold, commandStep(p, "Deliver", p.Delivery.Command)))
	}
	for i, stage := range wrap.Stages(p) {
		if stage.Takes+slack > jobLimit {
			return nil, fault.Invalid.Errorf("stage %d takes %s, and GitHub ends a job after %s\nSplit its pause over several stages.", i+1, stage.Takes, jobLimit)
		}
		step := c.step("stage", stage.Args, nil)
		if i == 0 {
			_, told := source(p)
			step = c.step("stage", stage.Args, told, p.Manifest.Command...)
		}
		c.add(fmt.Sprint("stage-", i+1), nil, stage.Takes+patience, c.checkedOut(false, step))
		c.before = stage
		if wrap.WatchesGate(stage) {
			if stage.ApprovalTimeout+slack > jobLimit {
				return nil, fault.Invalid.Errorf("step %d is watched while it waits up to %s for approval, which takes a job, and GitHub ends one after %s\n"+
					"Set approvalTimeout to 5h or less, or give the step \"watch: false\" to wait for an environment's reviewers.", i+1, stage.ApprovalTimeout, jobLimit)
			}
			c.before = plan.Stage{}
			c.add(fmt.Sprint("approval-", i+1), nil, stage.ApprovalTimeout+stage.Takes+patience, c.checkedOut(false, c.step("wait", wrap.GateArgs(stage, i+1), nil)))
		}
	}
	if wrap.Baking(p)+patience+slack > jobLimit && p.Bake.Given() {
		return nil, fault.Invalid.Errorf("the promotion and its bake may take %s, and GitHub ends a job after %s\nShorten the bake, or use another engine.", wrap.Baking(p)+patience, jobLimit)
	}
	ready, finalize := c.step("finalize", nil, mapping{set("outcome", "ready")}), c.step("finalize", nil, nil)
	switch {
	case p.Promote.Given():
		// In one job, so that a re-run cannot apply a version that was rolled back.
		c.add("promote", commandRights(p), 3*patience, c.checkedOut(p.Checkout.Push, ready, commandStep(p, "Promote", p.Promote.Command), finalize))
	case p.ByOwner():
		c.add("promote", nil, patience, append(slices.Clone(call.setUp), ready))
	case p.Bake.Given():
		c.add("promote", nil, patience+wrap.Baking(p), c.checkedOut(false, c.step("finalize", p.Bake.Args, nil)))
	default:
		c.add("promote", nil, patience, append(slices.Clone(call.setUp), finalize))
	}
	return append(c.jobs, set("rollback", c.rollback(patience)).because(
		"After a failure, a refusal, a timeout or a cancellation. It has no environment, so it waits for nobody.")), nil
}

func (c *chain) step(command string, args plan.Args, more mapping, attached ...string) mapping {
	if len(attached) > 0 {
		more = slices.Concat(more, mapping{set(CommandKubeconfig, ownerKubeconfig(c.plan))})
	}
	return c.call.step(slices.Concat(mapping{
		set("command", command), set("kubeconfig", expression("secrets.KUBECONFIG")), notifyInput(), set("release", expression("needs.id.outputs.release")),
	}, toInputs(c.plan.Common.Under(args)), more), fill(c.plan, attached)...)
}

func (c *chain) checkedOut(push bool, steps ...mapping) []mapping {
	return slices.Concat([]mapping{checkoutStep(push)}, c.call.setUp, steps)
}

func (c *chain) add(name string, head mapping, longest time.Duration, steps []mapping) {
	needs := slices.Compact([]string{"id", c.jobs[len(c.jobs)-1].key})
	c.jobs = append(c.jobs, set(name, job(append(mapping{set("needs", needs)}, head...), c.before, longest, steps)))
}

func (c *chain) rollback(patience time.Duration) mapping {
	var names []string
	for _, job := range c.jobs {
		names = append(names, job.key)
	}
	head := mapping{set("needs", names), set("if", expression("always() && needs.id.outputs.release != '' && needs.promote.result != 'success'"))}
	abort, undo := c.step("abort", nil, nil), c.plan.Delivery.OnAbort
	if len(undo) == 0 {
		return job(head, plan.Stage{}, patience, append(slices.Clone(c.call.setUp), abort))
	}
	delivered := set("if", expression("needs.deliver.result == 'success'"))
	steps := c.checkedOut(c.plan.Checkout.Push,
		slices.Insert(c.step("abort", nil, nil, undo...), 1, delivered),
		slices.Insert(abort, 1, set("if", expression("needs.deliver.result != 'success'"))))
	steps[0] = append(steps[0], set("continue-on-error", true).because("Only onAbort may need it, so it must not hold up the rollback."))
	return job(append(head, commandRights(c.plan)...), plan.Stage{}, 2*patience, steps)
}

func idJob() field {
	return set("id", mapping{
		set("runs-on", "ubuntu-latest"),
		set("outputs", mapping{set("release", expression("steps.id.outputs.release"))}),
		set("steps", []mapping{{set("id", "id"), set("run", script(`echo "release=$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" >>"$GITHUB_OUTPUT"`))}}),
	}).because("Names the release, and does nothing else: no job reaches the cluster unless this one has succeeded.\n" +
		`So "Re-run failed jobs" keeps the id, and "Re-run all jobs" starts a new release.`)
}

func job(head mapping, before plan.Stage, longest time.Duration, steps []mapping) mapping {
	if before.Approve {
		note := "Give this environment required reviewers, and the variable " + gateVariable + "=reviewed."
		if before.ApprovalTimeout > 0 {
			note += fmt.Sprintf("\nThe plan's approval timeout of %s does not apply: GitHub waits for 30 days.", before.ApprovalTimeout)
		}
		head = append(head, set("environment", gateEnvironment).because(note))
		steps = append([]mapping{{
			set("name", "Refuse a gate that nobody set up").because("GitHub creates a missing environment, and lets every job through it."),
			set("if", expression("vars."+gateVariable+" != 'reviewed'")),
			set("run", script(fmt.Sprintf("echo '::error::Give the environment %s required reviewers, and the variable %s=reviewed.'\nexit 1\n", gateEnvironment, gateVariable))),
		}}, steps...)
	}
	return append(head, set("runs-on", "ubuntu-latest"), set("timeout-minutes", int(math.Ceil(min(longest+slack, jobLimit).Minutes()))), set("steps", steps))
}

func toInputs(args plan.Args) (inputs mapping) {
	for _, arg := range args.Joined() {
		inputs = append(inputs, set(arg.Name, literal(arg.Value)))
	}
	return inputs
}
