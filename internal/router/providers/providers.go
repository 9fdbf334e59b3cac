// Package providers lists the route providers.
package providers

import (
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/gateway"
	"github.com/canary-step/canary-step/internal/router/ingress"
	"github.com/canary-step/canary-step/internal/router/istio"
	"github.com/canary-step/canary-step/internal/router/script"
	"github.com/canary-step/canary-step/internal/router/traefik"
)

// All returns the providers, in the order in which their routes are found and written.
func All() []router.Provider {
	return []router.Provider{
		gateway.Provider(),
		ingress.Provider(),
		istio.Provider(),
		traefik.Provider(),
		script.Provider(),
	}
}

// Needs returns the permissions of all providers in the workload's namespace.
func Needs() (needs []kube.Need) {
	for _, provider := range All() {
		needs = append(needs, provider.Needs()...)
	}
	return needs
}

// ClusterNeeds returns their optional permissions that only a ClusterRole can give.
func ClusterNeeds() (needs []kube.Need) {
	for _, provider := range All() {
		needs = append(needs, provider.ClusterReads...)
	}
	return needs
}

// Kinds returns the built-in kinds.
func Kinds() (kinds []router.Kind) {
	for _, provider := range All() {
		kinds = append(kinds, provider.Kinds...)
	}
	return kinds
}

// KindFor finds a built-in kind by name. See router.Kind.Is.
func KindFor(name string) (router.Kind, error) {
	var known []string
	for _, k := range Kinds() {
		if k.Is(name) {
			return k, nil
		}
		known = append(known, k.Name+" ("+k.Resource.GroupResource().String()+")")
	}
	return router.Kind{}, fault.Invalid.Errorf("unknown route kind %q\nUse one of: %s, or KIND.GROUP with --route-script.", name, strings.Join(known, ", "))
}

// With returns the Routers that have an optional ability, each once.
func With[Ability comparable]() (able []Ability) {
	for _, kind := range Kinds() {
		if r, ok := kind.Router.(Ability); ok && !slices.Contains(able, r) {
			able = append(able, r)
		}
	}
	return able
}
