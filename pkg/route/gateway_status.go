package route

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Uptake reads the status that all Gateway API routes share. Entries of parents that left the spec do not count.
func (gatewayRoute[P]) Uptake(obj *unstructured.Unstructured) Uptake {
	var u Uptake
	for _, ref := range children(child(obj.Object, "spec"), "parentRefs") {
		parent := parentName(ref, obj.GetNamespace())
		reported := false
		for _, entry := range children(child(obj.Object, "status"), "parents") {
			// Policy controllers add entries with conditions of their own, which say nothing of routing.
			routing := condition(entry, gatewayv1.RouteConditionAccepted) != nil || condition(entry, gatewayv1.RouteConditionResolvedRefs) != nil
			if !routing || parentName(child(entry, "parentRef"), obj.GetNamespace()) != parent {
				continue
			}
			reported = true
			u = u.and(entryUptake(entry, parent, obj.GetGeneration()))
		}
		if !reported {
			u.Pending = cmp.Or(u.Pending, parent+" has not reported on the route; check that it exists and that its controller runs")
		}
	}
	return u
}

// and keeps the first reason of each sort, except that a refusal goes before what is only pending.
func (u Uptake) and(other Uptake) Uptake {
	if other.Refused && !u.Refused {
		u.Pending, u.Refused = other.Pending, true
	}
	u.Unseen, u.Pending = cmp.Or(u.Unseen, other.Unseen), cmp.Or(u.Pending, other.Pending)
	return u
}

func entryUptake(entry object, parent string, generation int64) Uptake {
	var u Uptake
	for _, kind := range []gatewayv1.RouteConditionType{gatewayv1.RouteConditionAccepted, gatewayv1.RouteConditionResolvedRefs} {
		c := condition(entry, kind)
		switch seen := numberOr(c, "observedGeneration", 0); {
		case c == nil:
			u.Pending = cmp.Or(u.Pending, fmt.Sprintf("%s has not reported %s", parent, kind))
		case seen < generation:
			u.Unseen = fmt.Sprintf("%s reports generation %d of the route, not yet %d", parent, seen, generation)
		case c["status"] != "True":
			u = u.and(Uptake{Pending: describeCondition(parent, c), Refused: c["status"] == "False" && c["reason"] != "Pending"})
		}
	}
	u = Uptake{Pending: u.Unseen}.and(u)
	if c := condition(entry, gatewayv1.RouteConditionPartiallyInvalid); c["status"] == "True" {
		u = Uptake{Pending: describeCondition(parent, c), Refused: numberOr(c, "observedGeneration", 0) >= generation}.and(u)
	}
	return u
}

func condition(entry object, kind gatewayv1.RouteConditionType) object {
	for _, c := range children(entry, "conditions") {
		if c["type"] == string(kind) {
			return c
		}
	}
	return nil
}

func describeCondition(parent string, c object) string {
	why := strings.Trim(stringOr(c, "reason", "")+": "+stringOr(c, "message", ""), ": ")
	return fmt.Sprintf("%s reports %s=%s (%s)", parent, c["type"], c["status"], why)
}

// parentName identifies a parent reference, with its defaults filled in.
func parentName(ref object, home string) string {
	kind := stringOr(ref, "kind", "Gateway")
	if group := stringOr(ref, "group", gatewayv1.GroupName); group != gatewayv1.GroupName {
		kind += "." + cmp.Or(group, "core")
	}
	name := fmt.Sprintf("%s %s/%s", kind, stringOr(ref, "namespace", home), stringOr(ref, "name", ""))
	if section := stringOr(ref, "sectionName", ""); section != "" {
		name += " section " + section
	}
	if port := portOf(ref); port != 0 {
		name += fmt.Sprintf(" port %d", port)
	}
	return name
}
