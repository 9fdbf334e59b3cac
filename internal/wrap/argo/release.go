package argo

import (
	"fmt"
	"slices"

	"github.com/canary-step/canary-step/internal/command"
)

// release is a complete workflow: stages and gates in order, then promotion, with a rollback on any other exit.
type release struct {
	name, description string
	// parameters are the workflow's. Each step gets those that are common flags or mounts.
	parameters []parameter
	stages     []stage
	// source, if set, goes to the first stage in place of the image and the manifest.
	source []parameter
	// delivery, if set, runs between a hold and the first stage.
	delivery *template
}

type stage struct {
	arguments []parameter
	// approval is the timeout of the gate that follows. Without one there is no gate.
	approval string
}

// startLock is named after the workload without its kind, which has several spellings.
const startLock = "canary-step.{{workflow.parameters.namespace}}.{{=last(split(workflow.parameters.workload, '/'))}}"

func global(name string) string { return "{{workflow.parameters." + name + "}}" }

// isSource reports whether a flag says what to release. Only the first stage is told.
func isSource(name string) bool { return name == "image" || name == "manifest" }

// flagParameter is a workflow's parameter that stands for a flag.
func flagParameter(flag command.Flag, value string) parameter {
	return parameter{Name: flag.Name, Value: &value, Description: describe(flag)}
}

func mountParameters() []parameter {
	all := mounts()
	for i := range all {
		all[i].Value, all[i].Default = all[i].Default, nil
	}
	return all
}

// workflow has steps that name their templates, and leaves it to the caller to say where those are.
//
// Only the first stage, with any delivery, holds the mutex. That makes runs start in the order of their creation, so an older one cannot
// supersede a newer. Held any longer, it would keep the newer run waiting for the very release that it is to replace.
func (r release) workflow() workflowTemplate {
	var start step
	var steps [][]step
	if r.source == nil {
		r.source = r.forward(isSource)
	}
	for i, s := range r.stages {
		next := r.call(fmt.Sprintf("stage-%d", i+1), "stage", s.arguments)
		if i == 0 {
			start, next = next, step{Name: "start", Template: "start"}
			start.Arguments.Parameters = slices.Concat(start.Arguments.Parameters, r.source, []parameter{argument("supersede", "true")})
		}
		steps = append(steps, []step{next})
		if s.approval != "" {
			steps = append(steps, []step{{
				Name: fmt.Sprintf("gate-%d", i+1), Template: gate, Arguments: parameters{[]parameter{argument("timeout", s.approval)}},
			}})
		}
	}
	abort := r.call("abort", "abort", nil)
	abort.When = "'{{workflow.status}}' != 'Succeeded'"
	w := newWorkflowTemplate(r.name, r.description, spec{
		Entrypoint: "release", OnExit: "roll-back", ServiceAccountName: account, Arguments: parameters{r.parameters},
		Templates: []template{
			{Name: "release", Steps: append(steps, []step{r.call("promote", "finalize", nil)})},
			{Name: "start", Steps: [][]step{{start}}, Synchronization: &synchronization{Mutexes: []mutex{{Name: startLock}}}},
			{Name: "roll-back", Steps: [][]step{{abort}}},
		},
	})
	if r.delivery != nil {
		locked := &w.Spec.Templates[1]
		locked.Steps = append(r.delivering(), locked.Steps...)
		w.Spec.Templates = append(w.Spec.Templates, *r.delivery)
	}
	return w
}

func (r release) call(name, subcommand string, own []parameter) step {
	shared := r.forward(func(name string) bool {
		overridden := slices.ContainsFunc(own, named(name))
		return !overridden && (command.Has(command.Common(), name) || slices.ContainsFunc(mounts(), named(name)))
	})
	return step{
		Name: name, Template: subcommand,
		Arguments: parameters{slices.Concat([]parameter{argument("release", "{{workflow.uid}}")}, shared, own)},
	}
}

// forward passes some of the workflow's parameters to a step.
func (r release) forward(wanted func(name string) bool) (arguments []parameter) {
	for _, p := range r.parameters {
		if wanted(p.Name) {
			arguments = append(arguments, argument(p.Name, global(p.Name)))
		}
	}
	return arguments
}

func named(name string) func(parameter) bool {
	return func(p parameter) bool { return p.Name == name }
}

// outsideCalls returns the steps whose templates the workflow does not have.
func (w workflowTemplate) outsideCalls() (calls []*step) {
	for _, t := range w.Spec.Templates {
		for _, group := range t.Steps {
			for i := range group {
				if !slices.ContainsFunc(w.Spec.Templates, func(t template) bool { return t.Name == group[i].Template }) {
					calls = append(calls, &group[i])
				}
			}
		}
	}
	return calls
}
