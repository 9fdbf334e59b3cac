// Package argo translates an Argo Rollout, with its AnalysisTemplates.
package argo

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/plan/importer/translate"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

const group = "argoproj.io"

// IsRollout reports whether a document is an Argo Rollout.
func IsRollout(doc yamldoc.Doc) bool { return translate.Is(doc, group, "Rollout") }

// rollout is a translation in progress.
type rollout struct {
	*translate.Reader
	doc  yamldoc.Doc
	plan translate.Plan
	// hooks is true where the owner promotes.
	hooks bool
	// names rewrites the checks, once the style and the Services are known.
	names translate.Renaming
}

// Translate returns the plan and, if the Rollout has its own template, the Deployment.
func Translate(r *translate.Reader, doc yamldoc.Doc, hooks bool) (translate.Plan, map[string]any) {
	if translate.Peek(doc.Get("apiVersion")) != group+"/v1alpha1" {
		r.Failf(doc.Get("apiVersion"), "this version is not known\nUse v1alpha1.")
	}
	r.Only(doc, "apiVersion kind metadata spec status")
	spec := r.Only(r.Need(doc, "spec"), "replicas selector template workloadRef minReadySeconds rollbackWindow strategy revisionHistoryLimit paused "+
		"progressDeadlineSeconds progressDeadlineAbort restartAt analysis")
	name := r.Name(r.Need(r.Need(doc, "metadata"), "name"))
	strategy := r.Only(r.Need(spec, "strategy"), "canary blueGreen")
	canary, blueGreen := strategy.Get("canary"), strategy.Get("blueGreen")
	if canary.Given() == blueGreen.Given() {
		r.Failf(strategy, "a Rollout needs one strategy\nGive it either canary or blueGreen.")
	}
	if r.On(spec.Get("paused")) {
		r.Failf(spec.Get("paused"), "Argo would release nothing by this Rollout\nRemove the line to run it. To pause a release, use freeze.")
	}
	if r.Err != nil {
		return translate.Plan{}, nil
	}
	ro := &rollout{Reader: r, doc: doc, hooks: hooks}
	workload := ro.workload(spec, name)
	ro.plan.Workload, ro.plan.Namespace = "deployment/"+workload, r.Name(doc.Get("metadata").Get("namespace"))
	own, ofNew, ofStable := canary, canary.Get("canaryMetadata"), canary.Get("stableMetadata")
	if blueGreen.Given() {
		own, ofNew, ofStable = blueGreen, blueGreen.Get("previewMetadata"), blueGreen.Get("activeMetadata")
	}
	ro.style(name, workload, ofNew, ofStable)
	ro.common(spec, own)
	if blueGreen.Given() {
		translateBlueGreen(ro, blueGreen)
	} else {
		translateCanary(ro, canary)
	}
	return ro.plan, deployment(r, doc, own, ofStable)
}

// workload returns the name of the Deployment.
func (ro *rollout) workload(spec yamldoc.Doc, name string) string {
	ref := ro.Only(spec.Get("workloadRef"), "apiVersion kind name scaleDown")
	if !ref.Given() {
		return name
	}
	if kind := ro.Text(ro.Need(ref, "kind")); kind != "Deployment" {
		ro.Failf(ref, "a workloadRef to a %.64s cannot be carried over\nName a Deployment, or give the Rollout the template.", kind)
	}
	ro.Notef(ref, "the Deployment runs the pods from now on: give it the Rollout's replicas")
	return ro.Name(ro.Need(ref, "name"))
}

var notInLabel = regexp.MustCompile(`\W`)

// style is surge, whose pods are named and kept as a Rollout's, unless the new pods need something of their own.
func (ro *rollout) style(name, workload string, ofNew, ofStable yamldoc.Doc) {
	ro.Only(ofNew, "labels annotations")
	ro.Only(ofStable, "labels annotations")
	p := &ro.plan
	p.CanaryLabels, p.CanaryAnnotations = ro.Strings(ofNew.Get("labels")), ro.Strings(ofNew.Get("annotations"))
	ro.names.Canary, ro.names.Stable = translate.Side{Theirs: name, Ours: workload}, translate.Side{Theirs: name, Ours: workload}
	if p.Style = "surge"; ro.hooks || len(p.CanaryLabels)+len(p.CanaryAnnotations) > 0 {
		p.Style, ro.names.Canary.Ours = "canary", names.Canary(workload)
		ro.Notef(cmp.Or(ofNew, ro.doc.Get("spec").Get("strategy")), "the style is canary: the new pods are a second Deployment, and the promotion is a rolling update of the first")
	}
	stable := ro.Strings(ofStable.Get("labels"))
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(stable)), slices.Sorted(maps.Keys(p.CanaryLabels))) {
		if _, replaced := p.CanaryLabels[key]; !replaced {
			ro.Notef(ofStable.Get("labels").Get(key), "the new pods have this label too, unless their own metadata replaces it")
		}
		ro.names.Kept = append(ro.names.Kept, key, notInLabel.ReplaceAllString(key, "_"))
	}
	if ro.doc.Get("spec").Get("workloadRef").Given() {
		ro.Notef(ofStable, "this is left out: put it in the Deployment's template")
	}
}

// common reads what both strategies have.
func (ro *rollout) common(spec, strategy yamldoc.Doc) {
	const longestSettle, usualTimeout = time.Minute, 10 * time.Minute
	if delay := ro.Duration(strategy.Get("scaleDownDelaySeconds")); delay > longestSettle {
		ro.plan.Settle = translate.Duration(longestSettle)
		ro.Notef(strategy.Get("scaleDownDelaySeconds"), "the old pods stay for a minute without traffic, and no longer: undo starts them again")
	} else {
		ro.plan.Settle = translate.Duration(delay)
	}
	if deadline := ro.Duration(spec.Get("progressDeadlineSeconds")); deadline > usualTimeout {
		ro.plan.Timeout = translate.Duration(deadline)
	} else if deadline < usualTimeout && ro.On(spec.Get("progressDeadlineAbort")) {
		ro.Notef(spec.Get("progressDeadlineSeconds"), "pods that are not ready end the release after 10m, or the plan's timeout")
	}
	ro.Notef(spec.Get("rollbackWindow"), "this is left out: undo goes back one promotion without the steps")
	ro.Notef(strategy.Get("antiAffinity"), "this is left out: new and stable pods may share a node")
	ro.Notef(strategy.Get("abortScaleDownDelaySeconds"), "this is left out: a rollback removes the new pods, unless run has --keep")
	annotations := ro.doc.Get("metadata").Get("annotations")
	if i := slices.IndexFunc(annotations.Keys(), isSubscription); i >= 0 {
		ro.Notef(annotations.Get(annotations.Keys()[i]), "notifications are left out: use --notify")
	}
}

func isSubscription(annotation string) bool {
	return strings.HasPrefix(annotation, "notifications."+group+"/")
}
