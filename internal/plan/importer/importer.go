// Package importer translates an Argo Rollout or a Flagger Canary into a plan file. Every command reads that text, so
// what import prints is what run does. A gate or a check that cannot be carried over is refused, and any other
// difference is a note.
package importer

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/canary-step/canary-step/internal/plan/importer/argo"
	"github.com/canary-step/canary-step/internal/plan/importer/flagger"
	"github.com/canary-step/canary-step/internal/plan/importer/translate"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// Options say where the plan will run.
type Options struct {
	// Hooks is true where the workload's owner promotes, which rules out the surge style.
	Hooks bool
}

// Result is a translation.
type Result struct {
	// Plan is a plan file. Deployment is the manifest for a Rollout that has its own template.
	Plan, Deployment []byte
	Notes            []string
	// Unused are the other documents that it had no use for.
	Unused []yamldoc.Doc
}

// Takes reports whether a document can be translated.
func Takes(doc yamldoc.Doc) bool { return argo.IsRollout(doc) || flagger.IsCanary(doc) }

// Translate translates a document that Takes accepts. Its templates are among others.
func Translate(doc yamldoc.Doc, others []yamldoc.Doc, opts Options) (result Result, err error) {
	r := &translate.Reader{Others: others}
	var plan translate.Plan
	var deployment map[string]any
	if argo.IsRollout(doc) {
		plan, deployment = argo.Translate(r, doc, opts.Hooks)
	} else {
		plan = flagger.Translate(r, doc)
	}
	if r.Err != nil {
		return result, r.Err
	}
	result.Notes, result.Unused = r.Notes, r.Others
	if result.Plan, err = encode(plan); err == nil && deployment != nil {
		result.Deployment, err = encode(deployment)
	}
	return result, err
}

func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("write the translation: %w", err)
	}
	return text.Bytes(), nil
}
