package argo

import (
	"cmp"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/plan/importer/translate"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// usualJobTime is how long a Job may take that has no deadline.
const usualJobTime = 30 * time.Minute

// commandPart finds the values in which a Job may name a Service.
var commandPart = regexp.MustCompile(`\.(command|args)\[\d+\]$|\.env\[\d+\]\.value$`)

// readJob takes out whatever lets a Job complete after a failure, which a check must not do.
func readJob(a *run, doc yamldoc.Doc, m *metric) {
	a.Only(doc, "metadata spec")
	given := a.Need(doc, "spec")
	pod := a.Need(a.Need(given, "template"), "spec")
	a.Need(pod, "containers")
	value, err := given.Map(func(at yamldoc.Doc) string {
		if commandPart.MatchString(at.Where()) {
			return a.names.Text(a.Reader, at, hashLabel.Replace(at.Node.Value))
		}
		return at.Node.Value
	}).Value()
	spec, _ := value.(object)
	if !a.Check(err) || a.Err != nil {
		return
	}
	const once = "this is left out: the check fails with the Job's first failed pod"
	for _, key := range []string{"backoffLimit", "backoffLimitPerIndex", "maxFailedIndexes", "podFailurePolicy", "successPolicy"} {
		if delete(spec, key); key != "backoffLimit" || a.Text(given.Get(key)) != "0" {
			a.Notef(given.Get(key), once)
		}
	}
	if a.Text(pod.Get("restartPolicy")) == "OnFailure" {
		a.Notef(pod.Get("restartPolicy"), once)
		unstructured.RemoveNestedField(spec, "template", "spec", "restartPolicy")
	}
	unstructured.RemoveNestedField(spec, "template", "metadata", "creationTimestamp")
	m.Job = object{"apiVersion": "batch/v1", "kind": "Job", "spec": spec}
	if metadata := pick(a.Reader, doc.Get("metadata"), "labels annotations"); len(metadata) > 0 {
		m.Job["metadata"] = metadata
	}
	m.wait = cmp.Or(a.Duration(given.Get("activeDeadlineSeconds")), usualJobTime)
}

// repeatJob makes the Job run its pod that many times, one after another, each within the Job's deadline.
func repeatJob(a *run, at yamldoc.Doc, m *metric, runs int) {
	const deadline = "activeDeadlineSeconds"
	spec, _ := m.Job["spec"].(object)
	if runs == 1 {
		return
	}
	for _, key := range []string{"completions", "parallelism"} {
		if n, given := spec[key]; given && n != int64(1) {
			a.Failf(at, "a Job with %s cannot be repeated\nRemove the metric's count, and raise the Job's completions.", key)
		}
	}
	if seconds, given := spec[deadline].(int64); given {
		own, has, _ := unstructured.NestedInt64(spec, "template", "spec", deadline)
		if !has || own > seconds {
			_ = unstructured.SetNestedField(spec, seconds, "template", "spec", deadline) // readJob has seen those mappings.
		}
		spec[deadline] = seconds * int64(runs)
	}
	spec["completions"], m.wait = runs, translate.Times(runs, m.wait)
}
