package wrap

import (
	"cmp"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/plan"
)

const (
	// KubeconfigSecret is the parameter that names the Secret with the targets' contexts.
	KubeconfigSecret = "kubeconfig-secret"
	// KubeconfigKey is that Secret's key.
	KubeconfigKey = "kubeconfig"
	// KubeconfigDir is where a pod mounts that Secret.
	KubeconfigDir = "/kubeconfig"
	// PlanVariable gives a job its plan.
	PlanVariable = "CANARY_STEP_PLAN_TEXT"

	// fleetTTL lets sweep end the release at a target whose job was lost. A job renews it for as long as it runs.
	fleetTTL = "30m"
	// maxPlanText leaves room under the 128 KiB that Linux allows one variable.
	maxPlanText = 100 << 10
)

// Fleet is a plan with waves, as every engine runs it: a job for each target, one after each wave, and one after a
// failure. Each job is the run command, and learns what the others did only from the targets' records.
type Fleet struct {
	*plan.Plan
	Settings
	// Text is the plan as it was written.
	Text string
}

// Job is one kind of job in a fan-out. Its value is the flag of run that selects it.
type Job string

// The jobs.
const (
	TargetJob Job = "target"
	GateJob   Job = "after-wave"
	AbortJob  Job = "abort"
)

// Input is a parameter of the pipeline, which is passed on as the flag of its name.
type Input struct {
	Name, Description string
	Required          bool
}

// Inputs returns the pipeline's parameters, but for release, whose default is the engine's.
func (f Fleet) Inputs() []Input {
	var inputs []Input
	for _, flag := range command.Named("run").Own {
		switch {
		case flag.Name == "image" && f.Uses(plan.ImageVariable):
			inputs = append(inputs, Input{flag.Name, ImageText, true})
		case (flag.Name == "image" || flag.Name == "manifest") && FromCaller(f.Plan, flag.Name):
			inputs = append(inputs, Input{Name: flag.Name, Description: flag.Usage})
		}
	}
	return append(inputs,
		Input{Name: "skip", Description: "The targets to leave alone, with commas between them."},
		Input{Name: "retry-rejected", Description: "true tries again where this release has failed, or was undone or rejected."})
}

// ReleaseText describes the parameter release.
const ReleaseText = "The release's id. Give that of an earlier run to take up only its unfinished targets."

// Args returns a job's flags, but for the one that selects it. literal writes a plan's value in the engine's syntax, and
// ref one of the pipeline's parameters.
func (f Fleet) Args(job Job, literal, ref func(string) string) plan.Args {
	args := plan.Args{{Name: "release", Value: ref("release")}}
	for _, input := range f.Inputs() {
		takes := job == TargetJob || input.Name == "skip" || input.Name == "retry-rejected" && job == GateJob || input.Required && f.Runs(job)
		if takes {
			args = append(args, plan.Arg{Name: input.Name, Value: ref(input.Name)})
		}
	}
	// A flag of render may have replaced what the plan's text says.
	for _, arg := range f.Common.Without(func(name string) bool { return name == "workload" }).Joined() {
		args = append(args, plan.Arg{Name: arg.Name, Value: literal(arg.Value)})
	}
	if job == TargetJob {
		args = args.Under(plan.Args{{Name: "supersede", Value: "true"}, {Name: "ttl", Value: cmp.Or(f.Common.Get("ttl"), fleetTTL)}})
	}
	return args
}

func (f Fleet) programs() []plan.Program {
	return slices.DeleteFunc([]plan.Program{f.Delivery.Do(), f.Manifest.Program, f.Promote}, func(p plan.Program) bool { return !p.Given() })
}

// Runs reports whether a job may run one of the plan's commands.
func (f Fleet) Runs(job Job) bool {
	return job == TargetJob && len(f.programs()) > 0 || job == AbortJob && len(f.Delivery.OnAbort) > 0
}

// Check refuses a plan that no job could run. For an engine with pods, it returns the image of the plan's commands, if any.
func (f Fleet) Check(inPod bool) (image string, err error) {
	if len(f.Text) > maxPlanText {
		return "", fault.Invalid.Errorf("the plan is over %d KiB, and each job gets it in a variable\nShorten it, or split it.", maxPlanText>>10)
	}
	for _, wave := range f.Waves.List {
		if i := slices.IndexFunc(wave.Targets, func(t plan.Target) bool { return t.Context == "" }); i >= 0 && inPod && f.Waves.UsesContexts() {
			return "", fault.Invalid.Errorf("target %s has no context, so it would get whichever is current in the other targets' kubeconfig\nGive it one.", wave.Targets[i].Name)
		}
	}
	for _, program := range f.programs() {
		switch image = cmp.Or(image, program.Image); {
		case !inPod:
		case program.Image == "" || program.Image != image:
			return "", fault.Invalid.Errorf("one pod runs all the commands of a target\nGive each the same image, which has %s.", program.Command[0])
		case program.ServiceAccount != "":
			return "", fault.Invalid.Errorf("with waves, %s acts as the user of each target's context\nRemove serviceAccount, and give that user the rights.", program.Command[0])
		}
	}
	return image, nil
}

// Spent is the longest that a target is meant to spend on checks, pauses, approvals and its bake.
func (f Fleet) Spent() (total time.Duration) {
	for _, stage := range f.Stages {
		total += stage.Takes + stage.ApprovalTimeout
	}
	return total + Baking(f.Plan)
}

// Longest is how long a job of a wave may take before one of its own deadlines passes.
func (f Fleet) Longest(job Job, wave plan.Wave) time.Duration {
	const promotionAndRollback = 2
	switch patience := Patience(f.Common); job {
	case TargetJob:
		return f.Spent() + time.Duration(len(f.Stages)+len(f.programs())+promotionAndRollback)*patience
	case GateJob:
		return wave.Bake + wave.ApprovalTimeout + patience
	default:
		rounds := 1
		for _, wave := range f.Waves.List {
			if f.Waves.Undo {
				rounds += len(Batches(wave))
			}
		}
		return time.Duration(rounds) * patience
	}
}

// Batches splits a wave's targets into groups of at most its parallel.
func Batches(wave plan.Wave) [][]string {
	return slices.Collect(slices.Chunk(wave.Names(), cmp.Or(wave.Parallel, len(wave.Targets))))
}
