package plan

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// Read reads the plan in the file at path, or on stdin if path is "-".
func Read(path string, stdin io.Reader) (*Plan, error) {
	docs, err := yamldoc.ReadFile(path, stdin)
	if err != nil {
		return nil, err
	}
	if path == "-" {
		path = "stdin"
	}
	return choose(path, docs)
}

// Parse reads the one plan or Kruise Rollout among the documents in data. name is the file's, for errors.
func Parse(name string, data []byte) (*Plan, error) {
	docs, err := yamldoc.Parse(name, data)
	if err != nil {
		return nil, err
	}
	return choose(name, docs)
}

func choose(name string, docs []yamldoc.Doc) (*Plan, error) {
	var found yamldoc.Doc
	var others []string
	for _, doc := range docs {
		switch {
		case !isRollout(doc) && !isPlan(doc, len(docs) == 1):
			others = append(others, describe(doc))
		case found.Given():
			return nil, doc.Errorf("this is a second plan, after the one on line %d\nGive each a file of its own.", found.Line)
		default:
			found = doc
		}
	}
	if !found.Given() {
		return nil, fault.Invalid.Errorf("%s:1: the file has %s\nGive a plan with a workload and steps, or a Rollout of %s.",
			name, cmp.Or(strings.Join(others, ", "), "nothing in it"), kruiseGroup)
	}
	r := &reader{}
	read := readNative
	if isRollout(found) {
		read = readRollout
	}
	plan := buildPlan(r, read(r, found))
	if r.err != nil {
		return nil, r.err
	}
	if len(others) > 0 {
		r.notef("only the plan on line %d is read; these are left alone: %s", found.Line, strings.Join(others, ", "))
	}
	plan.Notes = r.notes
	return plan, nil
}

// isPlan takes a document that is alone for a plan even with its keys misspelt, so that the error can name them.
func isPlan(doc yamldoc.Doc, alone bool) bool {
	return doc.Get("steps").Given() || !doc.Get("kind").Given() && (alone || doc.Get("workload").Given() || doc.Get("workloads").Given())
}

func describe(doc yamldoc.Doc) string {
	kind := peek(doc.Get("kind"))
	if kind == "" {
		return fmt.Sprintf("a document on line %d", doc.Line)
	}
	return fmt.Sprintf("%.64s %.64q of %.64s on line %d", kind, peek(doc.Get("metadata").Get("name")), cmp.Or(peek(doc.Get("apiVersion")), "no apiVersion"), doc.Line)
}

// peek returns a scalar's text, and nothing for any other value.
func peek(doc yamldoc.Doc) string {
	if !doc.Given() {
		return ""
	}
	return doc.Node.Value
}
