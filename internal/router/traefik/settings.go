package traefik

import (
	"maps"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

// A route with one service has a load balancer of its own. All routes with several, and all TraefikServices, share one
// for each Service and port, which has the settings that Traefik read last. A weight moves a route to the shared one.

// references returns the entries of an IngressRoute that name the Service. With shared, it is only those that stand beside others.
func references(s router.Split, obj *kube.Object, shared bool) (refs []object) {
	p := pair{s, obj.GetNamespace()}
	for _, rule := range rulesOf(obj) {
		for _, ref := range services(rule) {
			if p.is(ref, s.Stable) && (!shared || len(services(rule)) > 1) {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// checkSettings refuses a weight under which one of our entries, or of those that share its load balancer, would lose
// its settings. Middlewares are refused even where all agree, since TraefikServices are not read.
func checkSettings(r router.Route, s router.Split, sharing []object) error {
	for _, ref := range references(s, r.Object, false) {
		if len(edit.Children(ref, "middlewares")) > 0 {
			return fault.Invalid.Errorf("%s has middlewares on Service %s itself, which Traefik can drop from a route with a weight\n"+
				"Move them to the route's middlewares.", r, s.Stable)
		}
		for _, other := range sharing {
			if ref["port"] == other["port"] && settingsOf(ref) != settingsOf(other) {
				return fault.Invalid.Errorf("routes give Service %s the settings %s and %s, and with a weight on %s Traefik would use one for both\n"+
					"Make them the same, or give one route a Service of its own.", s.Stable, settingsOf(ref), settingsOf(other), r)
			}
		}
	}
	return nil
}

func settingsOf(ref object) string {
	settings := maps.Clone(ref)
	for _, field := range []string{"kind", "name", "namespace", "weight"} {
		delete(settings, field)
	}
	return edit.Encode(settings)
}

// hasAffinity reports whether any service of the IngressRoute keeps a client on one pod.
func hasAffinity(obj *kube.Object) bool {
	for _, rule := range rulesOf(obj) {
		for _, ref := range services(rule) {
			if ref["sticky"] != nil {
				return true
			}
		}
	}
	return false
}
