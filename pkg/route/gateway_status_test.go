package route

import (
	"strings"
	"testing"
)

func TestARefusalIsNotHiddenByWhatIsPending(t *testing.T) {
	cond := func(kind, status, reason string) object {
		return object{"type": kind, "status": status, "observedGeneration": int64(2), "reason": reason}
	}
	entry := func(name string, conditions ...object) object {
		return object{"parentRef": object{"name": name}, "conditions": list(conditions...)}
	}
	accepted, resolved := cond("Accepted", "True", "Accepted"), cond("ResolvedRefs", "True", "ResolvedRefs")
	refused := cond("Accepted", "False", "TheCause")
	for name, entries := range map[string][]object{
		"a later condition":    {entry("a", refused, cond("ResolvedRefs", "Unknown", "Pending")), entry("b", accepted, resolved)},
		"an earlier condition": {entry("a", cond("Accepted", "Unknown", "Pending"), cond("ResolvedRefs", "False", "TheCause")), entry("b", accepted, resolved)},
		"a silent parent":      {entry("b", refused, resolved)},
	} {
		obj := routeOf()
		obj.SetGeneration(2)
		child(obj.Object, "spec")["parentRefs"] = list(object{"name": "a"}, object{"name": "b"})
		obj.Object["status"] = object{"parents": list(entries...)}
		if u := (httpRoute{}).Uptake(obj); !u.Refused || !strings.Contains(u.Pending, "TheCause") {
			t.Errorf("%s: got %+v, want the refusal", name, u)
		}
	}
}
