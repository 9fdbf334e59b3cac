package tekton

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"knative.dev/pkg/apis"
)

// patience bounds a whole run. It is reached only when something is wrong.
const patience = 6 * time.Minute

// Run is a PipelineRun.
type Run struct {
	Name, UID string
	engine    *Engine
}

// State is how far a run has come.
type State struct {
	Done            bool
	Reason, Message string
	// Tasks are those that have started, in order.
	Tasks []Task
}

// Task is a TaskRun.
type Task struct {
	Name string
	Done bool
	// Outcome is "running", "cancelled", the exit code, or Tekton's reason if the step never ran.
	Outcome string
	Results map[string]string
}

// Trail lists the tasks as NAME=OUTCOME.
func (s State) Trail() string {
	var trail []string
	for _, task := range s.Tasks {
		trail = append(trail, task.Name+"="+task.Outcome)
	}
	return strings.Join(trail, " ")
}

// Task returns the task of that name, or an empty one.
func (s State) Task(name string) Task {
	if i := slices.IndexFunc(s.Tasks, func(t Task) bool { return t.Name == name }); i >= 0 {
		return s.Tasks[i]
	}
	return Task{}
}

// Until polls until the run has ended or until stop says so.
func (r *Run) Until(ctx context.Context, stop func(State) bool) (state State, err error) {
	err = wait.PollUntilContextTimeout(ctx, 400*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		now, err := r.state(ctx)
		if err != nil {
			return false, err
		}
		state = now
		// A run that is cancelled outright ends before its tasks do.
		return stop(state) || state.Done && !slices.ContainsFunc(state.Tasks, func(t Task) bool { return !t.Done }), nil
	})
	if err != nil {
		return state, fmt.Errorf("wait for PipelineRun %s, last seen as %+v: %w", r.Name, state, err)
	}
	return state, nil
}

// Wait returns when the run has ended.
func (r *Run) Wait(ctx context.Context) (State, error) {
	return r.Until(ctx, func(State) bool { return false })
}

// End asks Tekton to cancel or stop the run.
func (r *Run) End(ctx context.Context, how v1.PipelineRunSpecStatus) error {
	patch := fmt.Appendf(nil, `{"spec":{"status":%q}}`, how)
	_, err := r.engine.resource("pipelineruns").Patch(ctx, r.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (r *Run) state(ctx context.Context) (State, error) {
	var run v1.PipelineRun
	object, err := r.engine.resource("pipelineruns").Get(ctx, r.Name, metav1.GetOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &run)
	}
	if err != nil {
		return State{}, err
	}
	state := State{Done: run.IsDone()}
	if condition := run.Status.GetCondition(apis.ConditionSucceeded); condition != nil {
		state.Reason, state.Message = condition.Reason, condition.Message
	}
	state.Tasks, err = r.engine.Tasks(ctx, "tekton.dev/pipelineRun="+r.Name)
	return state, err
}

// Tasks lists the TaskRuns that a label selector finds, oldest first.
func (e *Engine) Tasks(ctx context.Context, selector string) ([]Task, error) {
	var runs v1.TaskRunList
	list, err := e.resource("taskruns").List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &runs)
	}
	if err != nil {
		return nil, fmt.Errorf("list TaskRuns: %w", err)
	}
	slices.SortFunc(runs.Items, func(a, b v1.TaskRun) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var tasks []Task
	for _, run := range runs.Items {
		task := Task{Name: run.Labels["tekton.dev/pipelineTask"], Done: run.IsDone(), Outcome: outcome(&run), Results: map[string]string{}}
		for _, result := range run.Status.Results {
			task.Results[result.Name] = result.Value.StringVal
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

func outcome(run *v1.TaskRun) string {
	switch {
	case !run.IsDone():
		return "running"
	case run.IsSuccessful():
		return "0"
	case run.IsCancelled():
		return "cancelled"
	}
	for _, step := range run.Status.Steps {
		if step.Terminated != nil && step.Terminated.ExitCode != 0 {
			return fmt.Sprint(step.Terminated.ExitCode)
		}
	}
	condition := run.Status.GetCondition(apis.ConditionSucceeded)
	return condition.Reason + ": " + condition.Message
}
