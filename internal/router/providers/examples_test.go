package providers_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/providers"
	"github.com/canary-step/canary-step/internal/router/routertest"
)

// example is an entry of a provider's testdata/examples.yaml.
type example struct {
	Dialect router.Dialect `json:"dialect"`
	// Script is a file, from the provider's folder. Resource is for a kind that is not built in.
	Script   string `json:"script"`
	Resource string `json:"resource"`
	// Sends names the sorts of traffic that the route takes. It must refuse the others.
	Sends []string     `json:"sends"`
	Route *kube.Object `json:"route"`

	provider router.Provider
	kind     router.Kind
}

// sorts has some traffic of each sort.
var sorts = map[string][]router.Traffic{
	"weight": {{Weight: 1}, {Weight: 35}, {Weight: 100}},
	"match":  {routertest.CanaryHeader(), routertest.Spelt("header x-team=red")},
	"both": {
		{Weight: 35, KeepMatch: true, Matches: routertest.CanaryHeader().Matches},
		{Weight: 100, KeepMatch: true, Matches: routertest.CanaryHeader().Matches},
	},
	"sticky": {
		{Weight: 20, Sticky: &router.Sticky{ID: "0a"}},
		{Weight: 50, Sticky: &router.Sticky{ID: "0a", From: 20}, KeepMatch: true, Matches: routertest.CanaryHeader().Matches},
	},
	"mirror": {{Mirror: 10}, {Mirror: 100}},
}

// traffic returns what the example takes, or what it refuses.
func (e example) traffic(taken bool) (all []router.Traffic) {
	for _, sort := range slices.Sorted(maps.Keys(sorts)) {
		if slices.Contains(e.Sends, sort) == taken {
			all = append(all, sorts[sort]...)
		}
	}
	return all
}

func examplesOf(t *testing.T, provider router.Provider) (examples []example) {
	t.Helper()
	read := func(path string) []byte {
		data, err := os.ReadFile(filepath.Join("..", provider.Name, path))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	if err := yaml.UnmarshalStrict(read("testdata/examples.yaml"), &examples); err != nil || len(examples) == 0 {
		t.Fatalf("%s has no examples: %v", provider.Name, err)
	}
	for i := range examples {
		e := &examples[i]
		gvk := e.Route.GroupVersionKind()
		kind, err := providers.KindFor(gvk.GroupKind().String())
		if e.Resource != "" {
			kind, err = providers.Custom(gvk.Kind, gvk.GroupVersion().WithResource(e.Resource)), nil
		}
		scripts := map[string]string{}
		if e.Script != "" {
			e.Dialect, scripts[kind.Resource.GroupResource().String()] = router.Script, string(read(e.Script))
		}
		if err == nil {
			e.kind, err = providers.WithEditor(kind, e.Dialect, scripts, router.Traffic{})
		}
		if e.provider = provider; err != nil || slices.ContainsFunc(e.Sends, func(sort string) bool { return sorts[sort] == nil }) {
			t.Fatalf("%s, which sends %q: %v", gvk.Kind, e.Sends, err)
		}
	}
	return examples
}

// forExamples runs a test on every example of every provider in the list.
func forExamples(t *testing.T, test func(*testing.T, example)) {
	for _, provider := range providers.All() {
		for _, e := range examplesOf(t, provider) {
			t.Run(fmt.Sprintf("%s/%s/%s", provider.Name, e.kind.Name, cmp.Or(e.Dialect, "plain")), func(t *testing.T) { test(t, e) })
		}
	}
}

func TestEveryKindAndDialectHasAnExample(t *testing.T) {
	for _, provider := range providers.All() {
		examples := examplesOf(t, provider)
		for _, kind := range provider.Kinds {
			for _, dialect := range append(slices.Collect(maps.Keys(kind.Dialects)), "") {
				if !slices.ContainsFunc(examples, func(e example) bool { return e.kind.Name == kind.Name && e.Dialect == dialect }) {
					t.Errorf("%s/testdata/examples.yaml has no %s with the dialect %q", provider.Name, kind.Name, dialect)
				}
			}
		}
	}
}

func TestEveryKindIsCompleteAndFoundByItsNames(t *testing.T) {
	for _, kind := range providers.Kinds() {
		if kind.Editor == nil || kind.Router == nil || kind.Settle <= 0 || len(kind.Writes) == 0 {
			t.Errorf("%s needs an Editor, a Router, Settle and Writes", kind.Name)
		}
		for _, name := range []string{kind.Name, cmp.Or(kind.Short, kind.Name), kind.Resource.GroupResource().String()} {
			if found, err := providers.KindFor(name); err != nil || found.Resource != kind.Resource {
				t.Errorf("%s finds %s and not %s: %v", name, found.Resource, kind.Resource, err)
			}
		}
	}
}
