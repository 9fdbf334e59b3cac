package workload

import (
	"context"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/pkg/workload/internal/core"
)

// These types are declared beneath, where each kind can use them.
type (
	// Workload is a snapshot of one workload. Its methods send no request.
	Workload = core.Workload
	// State is a workload as it was last read.
	State = core.State
	// Rollout is the change that one release makes to a workload. It is stored in the release record.
	Rollout = core.Rollout
	// Style says where the new pods come from. Ref.Style gives one.
	Style = core.Style
	// Traits are what steps need to know of a style.
	Traits = core.Traits
	// Aim is one of the things that steps ask of a workload.
	Aim = core.Aim
	// Goal is an Aim and its parameters.
	Goal = core.Goal
	// Amount is a number of pods such as "2", or a percentage such as "20%". The empty Amount is none.
	Amount = core.Amount
	// Template is a pod template as the API server stores it, with the fields that we do not know.
	Template = core.Template
	// Kept is what others have added to a pod template, and its owner's apply leaves there.
	Kept = core.Kept
	// Pod is the part of a pod that steps read.
	Pod = core.Pod
	// Pods is a list of pods.
	Pods = core.Pods
	// Restart sums up how a pod's containers have ended.
	Restart = core.Restart
)

// The aims.
const (
	// Hold puts the new template on the workload, without its controller acting on it.
	Hold = core.Hold
	// Batch has Goal.Count pods run the new template, and be ready.
	Batch = core.Batch
	// Promote has all the workload's own pods run the new template, and be ready.
	Promote = core.Promote
	// Revert puts the stable template back. With Goal.Wait, the workload's own pods follow and are ready, all but
	// Goal.Count of them.
	Revert = core.Revert
	// Retire removes what we added to run the new pods.
	Retire = core.Retire
	// LetGo lifts the hold.
	LetGo = core.LetGo
	// Park holds a workload between releases, so that a new template waits.
	Park = core.Park
	// Protect keeps a restart, or scaling to zero and back, from putting either side's pods on another revision.
	Protect = core.Protect
	// Fill starts the pods that a promotion adds, up to Goal.MaxSurge. If that is all of them, they must be ready.
	Fill = core.Fill
	// Adopt gets the workload ready to take the added pods as its own and, with Goal.Wait, has it do so.
	Adopt = core.Adopt
)

// RestartedAt is the annotation that kubectl rollout restart sets on a pod template.
const RestartedAt = core.RestartedAt

// ParseAmount checks an amount and returns its plain spelling.
func ParseAmount(text string) (Amount, error) { return core.ParseAmount(text) }

// Percent returns the Amount for a percentage.
func Percent(n int) Amount { return core.Percent(n) }

// TemplateOf returns a copy of a workload's pod template, or nil if it has none.
func TemplateOf(obj *kube.Object) Template { return core.TemplateOf(obj) }

// ListPods returns the pods that a selector picks, terminating ones too.
func ListPods(ctx context.Context, view *kube.View, namespace, selector string) (Pods, error) {
	return core.ListPods(ctx, view, namespace, selector)
}
