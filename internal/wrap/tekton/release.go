package tekton

import (
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/wrap"
)

const (
	// DefaultTTL is how long after a hard cancel sweep may end the release.
	DefaultTTL = "30m"

	// The program keeps its own deadlines, and writes its results when one passes. Tekton's would delete the pod.
	noTimeout = "0s"

	finalizeRetries = 1
	abortRetries    = 2
)

// Release is a chain of calls, followed by a promotion, or else by a rollback. All values are in Tekton's syntax.
type Release struct {
	Name, Description string
	Params            []Param
	// Common goes to every call that does not give the same flag.
	Common plan.Args
	// Source goes to the first stage.
	Source plan.Args
	Calls  []Call
	// Image, if set, makes the Pipeline hold its own tasks, which run that image. Otherwise it refers to the shipped ones.
	Image string

	// endsReady leaves the promotion to an owner outside the Pipeline.
	endsReady bool
	// undo takes the delivery back after a rollback.
	undo *program
	// bake has the flags of the promotion.
	bake plan.Args
}

// Call is one task of a release.
type Call struct {
	Name, Command string
	Args          plan.Args
	// ApprovalTask makes it that Custom Task instead of a command.
	ApprovalTask *ApprovalTask
	// own is attached to the command or, without one, is the whole task.
	own *program
}

// ApprovalTask is the gate of OpenShift Pipelines.
type ApprovalTask struct {
	Approvers             []string
	Required, Description string
	Timeout               time.Duration
}

// Gate waits for approve or reject after a step. Its name keeps it apart from the next, where no stage between them
// has anything to move.
func Gate(name string, step int, timeout string) Call {
	return Call{Name: name, Command: "wait", Args: plan.Args{
		{Name: "for", Value: "approval"}, {Name: "gate", Value: "step-" + strconv.Itoa(step)}, {Name: "timeout", Value: timeout},
	}}
}

func ready() Call {
	return Call{Name: "ready", Command: "finalize", Args: plan.Args{{Name: "outcome", Value: "ready"}}}
}

// SourceFlags returns the flags that say what is released: those that run passes on to its first stage.
func SourceFlags() []command.Flag {
	return slices.DeleteFunc(wrap.Params("run"), func(flag command.Flag) bool {
		return flag.Name == "supersede" || flag.Name == "with-config" || wrap.ForOwners(flag.Name) ||
			command.Has(command.Common(), flag.Name) || !command.Has(wrap.Params("stage"), flag.Name)
	})
}

// Pipeline makes the release's Pipeline.
func (r Release) Pipeline() Pipeline {
	spec := pipelineSpec{Description: r.Description, Params: append(slices.Clone(r.Params), Secret())}
	for _, w := range Workspaces(false) {
		spec.Workspaces = append(spec.Workspaces, Workspace{Name: w.Name, Description: w.Description, Optional: true})
	}
	var previous []string
	add := func(task pipelineTask) {
		task.RunAfter, previous = previous, []string{task.Name}
		spec.Tasks = append(spec.Tasks, task)
	}
	started := false
	for _, call := range r.Calls {
		if call.Command == "stage" && !started {
			// A later stage that superseded could take the workload back from a newer run.
			call.Args, started = slices.Concat(r.Source, plan.Args{{Name: "supersede", Value: "true"}}, call.Args), true
		}
		add(r.task(call, 0)) // Tekton retries whatever the exit code, which would give a failed check a second chance.
	}
	last := Call{Name: "finalize", Command: "finalize", Args: r.bake}
	if r.endsReady {
		last = ready()
	}
	add(r.task(last, finalizeRetries))
	spec.Finally = r.rollback(last.Name)
	return Pipeline{
		TypeMeta: metav1.TypeMeta{APIVersion: "tekton.dev/v1", Kind: "Pipeline"}, Metadata: metav1.ObjectMeta{Name: r.Name}, Spec: spec,
	}
}

// rollback returns the tasks for a run in which the last one has not succeeded. After a graceful stop $(tasks.status) is
// Completed, so only that task's own status tells whether the run got through.
func (r Release) rollback(last string) []pipelineTask {
	succeeded := func(task, operator string) when {
		return when{Input: "$(tasks." + task + ".status)", Operator: operator, Values: []string{"Succeeded"}}
	}
	abort := r.task(Call{Name: "abort", Command: "abort"}, abortRetries)
	if abort.When = []when{succeeded(last, "notin")}; r.undo == nil {
		return []pipelineTask{abort}
	}
	// The tasks of finally have no order, so one does both. A retry would succeed with nothing to do, and hide a failure.
	both := r.task(Call{Name: undoTask, Command: "abort", own: r.undo}, 0)
	both.When = []when{succeeded(last, "notin"), succeeded(deliverTask, "in")}
	abort.When = append(abort.When, succeeded(deliverTask, "notin"))
	return []pipelineTask{abort, both}
}

func (r Release) task(call Call, retries int) pipelineTask {
	if call.own != nil && call.Command == "" {
		return call.own.task(call.Name, r.attempt().String())
	}
	if gate := call.ApprovalTask; gate != nil {
		return pipelineTask{
			Name: call.Name, Timeout: gate.Timeout.String(),
			TaskRef: &taskRef{TypeMeta: metav1.TypeMeta{APIVersion: "openshift-pipelines.org/v1alpha1", Kind: "ApprovalTask"}},
			Params:  []value{{"approvers", gate.Approvers}, {"numberOfApprovalsRequired", gate.Required}, {"description", gate.Description}},
		}
	}
	own := append(plan.Args{{Name: "release", Value: "$(context.pipelineRun.uid)"}}, call.Args...)
	task := pipelineTask{Name: call.Name, Retries: retries, Timeout: noTimeout}
	var flags []string
	for _, arg := range r.Common.Under(own).Joined() {
		flags, task.Params = append(flags, arg.Name), append(task.Params, value{arg.Name, arg.Value})
	}
	task.Params = append(task.Params, value{secretParam, Ref(secretParam)})
	// Only stages and checks read files. A volume that cannot be mounted must not hold up the rollback.
	if call.Command == "stage" || wrap.Checks(call.Args) {
		task.Workspaces = bindings()
	}
	if r.Image == "" {
		task.TaskRef = &taskRef{Name: Name(call.Command)}
	} else {
		task.TaskSpec = r.embed(call.Command, flags)
	}
	if call.own != nil {
		call.own.attachTo(&task)
	}
	return task
}

// bindings hand the Pipeline's workspaces to a task.
func bindings() (bound []Workspace) {
	for _, w := range Workspaces(false) {
		bound = append(bound, Workspace{Name: w.Name})
	}
	return bound
}

// embed is the shipped Task, with just the parameters in use.
func (r Release) embed(name string, flags []string) *taskSpec {
	spec := &taskSpec{Workspaces: Workspaces(wrap.Reports(name)), Steps: []step{{
		Name: name, Image: r.Image, Command: []string{wrap.Binary}, Args: Args(name, flags, "results"),
		WorkingDir: WorkingDir, EnvFrom: EnvFrom(), SecurityContext: SecurityContext(),
	}}}
	for _, flag := range append(slices.Clone(flags), secretParam) {
		spec.Params = append(spec.Params, Param{Name: flag, Type: "string"})
	}
	for _, each := range command.Results() {
		spec.Results = append(spec.Results, result{Name: each.Name, Type: "string"})
	}
	return spec
}
