package plan

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/plan/importer"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// Read reads the plan in the file at path, or on stdin if path is "-".
func Read(path string, stdin io.Reader) (*Plan, error) {
	plan, _, err := ReadAll([]string{path}, stdin, importer.Options{})
	return plan, err
}

// ReadAll reads the one plan among the documents of several files. If that is another tool's, it also returns the translation.
func ReadAll(paths []string, stdin io.Reader, opts importer.Options) (*Plan, importer.Result, error) {
	var docs []yamldoc.Doc
	var files []string
	for _, path := range paths {
		more, err := yamldoc.ReadFile(path, stdin)
		if err != nil {
			return nil, importer.Result{}, err
		}
		if path == "-" {
			path = "stdin"
		}
		docs, files = append(docs, more...), append(files, path)
	}
	return readDocs(strings.Join(files, ", "), docs, opts)
}

// Parse reads the one plan, Rollout or Canary among the documents in data. name is the file's, for errors.
func Parse(name string, data []byte) (*Plan, error) {
	docs, err := yamldoc.Parse(name, data)
	if err != nil {
		return nil, err
	}
	plan, _, err := readDocs(name, docs, importer.Options{})
	return plan, err
}

func readDocs(name string, docs []yamldoc.Doc, opts importer.Options) (plan *Plan, imported importer.Result, err error) {
	found, others, err := choose(name, docs)
	switch {
	case err != nil:
	case isRollout(found):
		plan, err = readWith(readRollout, found)
	case importer.Takes(found):
		plan, imported, err = readImported(found, others, opts)
		others = imported.Unused
	default:
		plan, err = readWith(readNative, found)
	}
	if err == nil && len(others) > 0 {
		plan.Notes = append(plan.Notes, fmt.Sprintf("only the plan on line %d is read; these are left alone: %s", found.Line, describeAll(others)))
	}
	return plan, imported, err
}

// choose takes another tool's object only if there is no plan beside it.
func choose(name string, docs []yamldoc.Doc) (found yamldoc.Doc, others []yamldoc.Doc, err error) {
	takes := func(doc yamldoc.Doc) bool { return isRollout(doc) || isPlan(doc, len(docs) == 1) }
	if !slices.ContainsFunc(docs, takes) {
		takes = importer.Takes
	}
	for _, doc := range docs {
		switch {
		case !takes(doc):
			others = append(others, doc)
		case found.Given():
			return found, nil, doc.Errorf("this is a second plan, after the one on line %d\nGive each a file of its own.", found.Line)
		default:
			found = doc
		}
	}
	if !found.Given() {
		err = fault.Invalid.Errorf("%s:1: the file has %s\nGive a plan with a workload and steps, a Rollout of %s or argoproj.io, or a Canary of flagger.app.",
			name, cmp.Or(describeAll(others), "nothing in it"), kruiseGroup)
	}
	return found, others, err
}

func readWith(read func(*reader, yamldoc.Doc) draft, doc yamldoc.Doc) (*Plan, error) {
	r := &reader{}
	plan := buildPlan(r, read(r, doc))
	if r.err != nil {
		return nil, r.err
	}
	plan.Notes = r.notes
	return plan, nil
}

// readImported reads the text that import prints, so that the two cannot differ.
func readImported(doc yamldoc.Doc, others []yamldoc.Doc, opts importer.Options) (*Plan, importer.Result, error) {
	imported, err := importer.Translate(doc, others, opts)
	if err != nil {
		return nil, imported, err
	}
	var plan *Plan
	docs, err := yamldoc.Parse("its plan", imported.Plan)
	if err == nil {
		plan, err = readWith(readNative, docs[0])
	}
	if err != nil {
		return nil, imported, doc.Errorf("%v", err)
	}
	plan.Notes = slices.Concat(imported.Notes, plan.Notes)
	return plan, imported, nil
}

// isPlan takes a document that is alone for a plan even with its keys misspelt, so that the error can name them.
func isPlan(doc yamldoc.Doc, alone bool) bool {
	return doc.Get("steps").Given() || !doc.Get("kind").Given() && (alone || doc.Get("workload").Given() || doc.Get("workloads").Given())
}

func describeAll(docs []yamldoc.Doc) string {
	var all []string
	for _, doc := range docs {
		all = append(all, describe(doc))
	}
	return strings.Join(all, ", ")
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
