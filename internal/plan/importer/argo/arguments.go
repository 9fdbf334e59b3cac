package argo

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/canary-step/canary-step/internal/plan/importer/translate"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// arguments have the values of {{args.NAME}}.
type arguments map[string]string

// secretMark stands around the name of a Secret's key, in place of its value. No file can hold that character.
const secretMark = "\x00"

var (
	argumentTag = regexp.MustCompile(`\{\{\s*args\.([^{}\s]*)\s*\}\}`)
	templateTag = regexp.MustCompile(`\{\{\s*templates\.([^{}\s]*)\.(\w+)\s*\}\}`)
	pathPart    = regexp.MustCompile(`\['([^']*)'\]|([^.\[\]]+)`)
)

// givenArguments reads those of the Rollout. hashes has the revisions of an experiment's templates.
func givenArguments(ro *rollout, list yamldoc.Doc, hashes map[string]string) arguments {
	args := arguments{}
	for _, doc := range ro.List(list) {
		ro.Only(doc, "name value valueFrom")
		from := ro.Only(doc.Get("valueFrom"), "podTemplateHashValue fieldRef")
		value := templateTag.ReplaceAllStringFunc(ro.Verbatim(doc.Get("value")), func(tag string) string {
			parts := templateTag.FindStringSubmatch(tag)
			if hashes[parts[1]] == "" || parts[2] != "podTemplateHash" {
				ro.Failf(doc, "%.80s cannot be carried over\nUse the podTemplateHash of one of the experiment's templates.", tag)
			}
			return hashes[parts[1]]
		})
		if hash := from.Get("podTemplateHashValue"); hash.Given() {
			if value = map[string]string{"Latest": translate.CanaryRevision, "Stable": translate.StableRevision}[ro.Text(hash)]; value == "" {
				ro.Failf(hash, "this is not known\nUse Latest or Stable.")
			}
		} else if field := from.Get("fieldRef"); field.Given() {
			value = fieldValue(ro, ro.Need(field, "fieldPath"))
		}
		args[ro.Text(ro.Need(doc, "name"))] = value
	}
	return args
}

// fieldValue reads a field of the Rollout. It must be one that a release does not change.
func fieldValue(ro *rollout, at yamldoc.Doc) string {
	path, doc := ro.Text(at), ro.doc
	for _, part := range pathPart.FindAllStringSubmatch(path, -1) {
		if i, err := strconv.Atoi(part[2]); err == nil && !doc.IsMapping() && i >= 0 && i < len(doc.Items()) {
			doc = doc.Items()[i]
		} else {
			doc = doc.Get(part[1] + part[2])
		}
	}
	switch value := translate.Peek(doc); {
	case path == "status.currentPodHash":
		return translate.CanaryRevision
	case path == "status.stableRS":
		return translate.StableRevision
	case path == "metadata.namespace" && value == "":
		return "<<.Namespace>>"
	case strings.HasPrefix(path, "status"), strings.HasPrefix(path, "spec.template"), versionKey.MatchString(path):
		ro.Failf(at, "this field changes with each release, and a plan would keep its old value\nUse podTemplateHashValue: Latest.")
	case value == "":
		ro.Failf(at, "the Rollout has no such field\nAdd it, or give the argument a value.")
	default:
		if strings.Contains(path, "[") {
			ro.Notef(at, "the value is taken from this file, and does not follow the workload")
		}
		return value
	}
	return ""
}

var versionKey = regexp.MustCompile(`(?i)version|revision|commit|sha\b|\btag\b`)

// declare adds a template's defaults.
func (args arguments) declare(r *translate.Reader, list yamldoc.Doc) {
	for _, doc := range r.List(list) {
		name, from := r.Text(r.Need(r.Only(doc, "name value valueFrom"), "name")), doc.Get("valueFrom")
		_, given := args[name]
		switch secret := from.Get("secretKeyRef"); {
		case given:
		case secret.Given():
			args[name] = secretMark + r.Name(r.Need(secret, "name")) + "." + r.Text(r.Need(secret, "key")) + secretMark
		case doc.Get("value").Given():
			args[name] = r.Verbatim(doc.Get("value"))
		}
	}
}

// fill returns a metric with its arguments' values.
func (args arguments) fill(r *translate.Reader, metric yamldoc.Doc) yamldoc.Doc {
	return metric.Map(func(at yamldoc.Doc) string {
		return argumentTag.ReplaceAllStringFunc(at.Node.Value, func(tag string) string {
			name := argumentTag.FindStringSubmatch(tag)[1]
			value, known := args[name]
			if !known {
				r.Failf(at, "the argument %.64q has no value\nGive it one in the Rollout or the template.", name)
			}
			return value
		})
	})
}

// secretOf returns the name of the key, if a value is nothing but that of a Secret.
func secretOf(value string) (name string, is bool) {
	parts := strings.Split(value, secretMark)
	if len(parts) != 3 || parts[0]+parts[2] != "" {
		return "", false
	}
	return parts[1], true
}

func refuseSecrets(r *translate.Reader, at yamldoc.Doc, check translate.Check) {
	if parts := strings.Split(fmt.Sprint(check), secretMark); len(parts) > 1 {
		r.Failf(at, "this has an argument from a Secret (%.80s), which a plan would show\n"+
			"Only Prometheus's token, password and client secret can come from one. Run the check as a Job that takes the Secret in env.", parts[1])
	}
}
