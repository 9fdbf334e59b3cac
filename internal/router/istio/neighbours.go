package istio

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

// A gateway merges the VirtualServices of a host in no defined order, except that it puts catch-all rules last. The
// copy of a catch-all has a match, so it can stand before the rules of the others.

// CopiesCatchAll reports whether t gives a VirtualService such a copy on a gateway.
func CopiesCatchAll(obj *unstructured.Unstructured, s router.Split, t router.Traffic) bool {
	p := meshPair{Split: s, home: obj.GetNamespace()}
	return (len(t.Matches) > 0 || t.Sticky != nil) && len(gatewayHosts(obj)) > 0 && slices.ContainsFunc(edit.Children(edit.Child(obj.Object, "spec"), "http"), func(rule object) bool {
		return p.feedsStable(rule) && slices.ContainsFunc(entriesOf(rule), catchesAll)
	})
}

// ValidateMerged refuses a match whose copy of a catch-all rule could take requests from one of the other VirtualServices.
func ValidateMerged(others []*unstructured.Unstructured, obj *unstructured.Unstructured, s router.Split, t router.Traffic) error {
	if !CopiesCatchAll(obj, s, t) {
		return nil
	}
	own, matches := gatewayHosts(obj), slices.Clone(t.Matches)
	for _, cookie := range edit.CookieRules(s, t) {
		matches = append(matches, cookie.Match)
	}
	for _, other := range others {
		theirs := gatewayHosts(other)
		i := slices.IndexFunc(theirs, func(host gatewayHost) bool { return slices.Contains(own, host) })
		if i < 0 || other.GetNamespace() == obj.GetNamespace() && other.GetName() == obj.GetName() || !mayMatch(other, matches) {
			continue
		}
		return fault.Invalid.Errorf("the match could take requests from VirtualService %s/%s: Gateway %s merges it with VirtualService/%s for host %s\n"+
			"The copy of a catch-all rule may come first. Use a plain weight, or put the host's rules in one VirtualService.",
			other.GetNamespace(), other.GetName(), theirs[i].gateway, obj.GetName(), theirs[i].host)
	}
	return nil
}

type gatewayHost struct{ gateway, host string }

func gatewayHosts(obj *unstructured.Unstructured) (all []gatewayHost) {
	hosts, _, _ := unstructured.NestedStringSlice(obj.Object, "spec", "hosts")
	gateways, _, _ := unstructured.NestedStringSlice(obj.Object, "spec", "gateways")
	for _, gateway := range slices.DeleteFunc(gateways, func(name string) bool { return name == "mesh" }) {
		if gateway = strings.TrimPrefix(gateway, "./"); !strings.Contains(gateway, "/") {
			name, domain, qualified := strings.Cut(gateway, ".") // NAME.NAMESPACE.svc.DOMAIN is the older form.
			namespace, _, _ := strings.Cut(domain, ".")
			if !qualified {
				namespace = obj.GetNamespace()
			}
			gateway = namespace + "/" + name
		}
		for _, host := range hosts {
			all = append(all, gatewayHost{gateway, strings.ToLower(host)})
		}
	}
	return all
}

// catchesAll reports whether a match takes every request on the listeners that it applies to.
func catchesAll(entry object) bool {
	uri := edit.Child(entry, "uri")
	tests := []string{"headers", "withoutHeaders", "queryParams", "method", "authority", "scheme"}
	return (len(uri) == 0 || uri["prefix"] == "/" || uri["regex"] == ".*" || uri["regex"] == "*") &&
		!slices.ContainsFunc(tests, func(field string) bool { return len(edit.Child(entry, field)) > 0 })
}

// mayMatch reports whether a request could fit both a rule of the VirtualService and one of the matches.
func mayMatch(obj *unstructured.Unstructured, matches []router.Match) bool {
	for _, rule := range edit.Children(edit.Child(obj.Object, "spec"), "http") {
		for _, entry := range entriesOf(rule) {
			for _, m := range matches {
				if both, err := narrowEntry(entry, m); both != nil || err != nil {
					return true
				}
			}
		}
	}
	return false
}
