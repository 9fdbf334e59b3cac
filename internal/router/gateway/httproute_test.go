package gateway

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
	"github.com/canary-step/canary-step/internal/router/routertest"
)

func mustApply(t *testing.T, obj *unstructured.Unstructured, traffic router.Traffic) *unstructured.Unstructured {
	t.Helper()
	out, err := httpRoute{}.Apply(obj, routertest.WebSplit(), traffic)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// sketch writes each rule as its first path and its backends.
func sketch(obj *unstructured.Unstructured) string {
	var rules []string
	for _, rule := range rulesOf(obj) {
		text := requestsOf(rule)[0].path
		for _, b := range backends(rule) {
			text += fmt.Sprintf(" %s=%d", b["name"], b["weight"])
		}
		rules = append(rules, text)
	}
	return strings.Join(rules, "; ")
}

func TestWeights(t *testing.T) {
	for want, refs := range map[string][]object{
		"/ web=80 web-canary=20":                  {ref("web", 1)},
		"/ web=80 web-canary=20 old=0":            {ref("web", 7), ref("old", 0)},
		"/ web=720 web-canary=180 old=100":        {ref("web", 90), ref("old", 10)},
		"/ web=799999 web-canary=200000 old=1000": {ref("web", 999_999), ref("old", 1000)},
		"/ web=0 old=5":                           {ref("web", 0), ref("old", 5)},
	} {
		original := routeOf(ruleTo(prefix("/"), refs...))
		edited := mustApply(t, original, router.Traffic{Weight: 20})
		if got := sketch(edited); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		routertest.Same(t, "a second apply", edited, mustApply(t, edited, router.Traffic{Weight: 20}))
		routertest.Same(t, "the restored route", original, mustApply(t, edited, router.Traffic{}))
	}
}

func TestRefusals(t *testing.T) {
	web := func(match object) object { return ruleTo(match, ref("web", 1)) }
	plain := []object{web(prefix("/"))}
	var many router.Match
	for i := range 17 {
		many = append(many, router.Condition{Type: router.Header, Name: fmt.Sprint("h", i), Value: "v"})
	}
	get := routertest.Matching(router.Condition{Type: router.Method, Name: "", Value: "GET"})
	for _, c := range []struct {
		want    string
		rules   []object
		traffic router.Traffic
	}{
		{"0 to 100", plain, router.Traffic{Weight: 101}},
		{"no rule names Service shop/web", []object{ruleTo(prefix("/"), ref("old", 1))}, router.Traffic{Weight: 5}},
		{"limit of 1000000", []object{ruleTo(prefix("/"), ref("web", 1), ref("old", 1_000_000))}, router.Traffic{Weight: 20}},
		{"18 backendRefs", []object{ruleTo(prefix("/"), slices.Repeat([]object{ref("web", 1)}, 9)...)}, router.Traffic{Weight: 20}},
		{"makes 18, and the limit is 16", slices.Repeat(plain, 9), routertest.CanaryHeader()},
		{"132 matches", slices.Repeat([]object{with(web(nil), "matches", routertest.List(slices.Repeat([]object{prefix("/")}, 33)...))}, 2), routertest.CanaryHeader()},
		{"16 headers", plain, routertest.Matching(many...)},
		{"4096", plain, routertest.Matching(router.Condition{Type: router.Header, Name: "h", Value: strings.Repeat("v", 4097)})},
		{"source-ip", plain, routertest.Matching(router.Condition{Type: router.SourceIP, Name: "", Value: "10.0.0.0/8"})},
		{"cookie b cannot be ANDed with cookie a", plain, routertest.Matching(router.Condition{Type: router.Cookie, Name: "a", Value: ""}, router.Condition{Type: router.Cookie, Name: "b", Value: ""})},
		{"already requires", []object{web(with(prefix("/"), "method", "GET"))}, get},
		{"contradicts every rule", []object{web(with(prefix("/"), "method", "POST"))}, get},
		{"take requests from spec.rules[1]", []object{plain[0], ruleTo(with(prefix("/"), "headers", routertest.List(exact("h", "v"))), ref("old", 1))}, get},
		{"lose to its original", slices.Concat(plain, slices.Repeat([]object{ruleTo(prefix("/c"), ref("old", 1))}, 9)), routertest.Matching(router.Condition{Type: router.QueryParam, Name: "q", Value: "1"})},
		{"on Traefik", []object{web(prefix("/a")), ruleTo(prefix("/a/b"), ref("old", 1))}, get},
	} {
		_, err := httpRoute{}.Apply(routeOf(c.rules...), routertest.WebSplit(), c.traffic)
		if fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "HTTPRoute shop/front") {
			t.Errorf("want a refusal with %q, got %v", c.want, err)
		}
	}
}

func TestEditsDuringARelease(t *testing.T) {
	const original = "/a web=5; /b web=3 old=1"
	type change = func([]object) []object
	weigh := func(rule, backend int, w int64) change {
		return func(r []object) []object { backends(r[rule])[backend]["weight"] = w; return r }
	}
	add := func(name string) change {
		return func(r []object) []object { return append(r, ruleTo(prefix("/c"), ref(name, 2))) }
	}
	reverse := func(r []object) []object { slices.Reverse(r); return r }
	move := func(r []object) []object { r[0]["matches"] = routertest.List(prefix("/z")); return r }
	dropFirst := func(r []object) []object { return r[1:] }
	base := func() []object {
		return []object{ruleTo(prefix("/a"), ref("web", 5)), ruleTo(prefix("/b"), ref("web", 3), ref("old", 1))}
	}
	reset := func([]object) []object { return base() }
	weight, match := router.Traffic{Weight: 20}, routertest.CanaryHeader()
	for name, c := range map[string]struct {
		traffic router.Traffic
		edit    change
		drift   bool
		end     string
	}{
		"weight, unrelated rule":  {weight, add("old"), false, original + "; /c old=2"},
		"match, unrelated rule":   {match, add("old"), false, original + "; /c old=2"},
		"weight, new rule":        {weight, add("web"), true, original + "; /c web=2"},
		"match, new rule":         {match, add("web"), true, original + "; /c web=2"},
		"match, rule to canary":   {match, add("web-canary"), false, original + "; /c web-canary=2"},
		"weight, reordered":       {weight, reverse, false, "/b web=3 old=1; /a web=5"},
		"match, reordered":        {match, reverse, false, "/b web=3 old=1; /a web=5"},
		"weight, new path":        {weight, move, false, "/z web=5; /b web=3 old=1"},
		"match, new path":         {match, move, true, "/z web=5; /b web=3 old=1"},
		"weight, rule removed":    {weight, dropFirst, false, "/b web=3 old=1"},
		"match, rule removed":     {match, dropFirst, true, "/b web=3 old=1"},
		"match, only ours left":   {match, func(r []object) []object { return r[2:] }, true, "/"},
		"other backend reweighed": {weight, weigh(1, 2, 300), false, "/a web=5; /b web=300 old=300"},
		"lone backend reweighed":  {weight, weigh(0, 0, 9), true, "/a web=9; /b web=3 old=1"},
		"match, reweighed":        {match, weigh(1, 1, 4), true, "/a web=5; /b web=3 old=4"},
		"weight, spec reset":      {weight, reset, true, original},
		"match, spec reset":       {match, reset, true, original},
	} {
		t.Run(name, func(t *testing.T) {
			live := mustApply(t, routeOf(base()...), c.traffic)
			edit.SetChildren(edit.Child(live.Object, "spec"), "rules", c.edit(rulesOf(live)))
			again, err := httpRoute{}.Apply(live, routertest.WebSplit(), c.traffic)
			if drift := err != nil || edit.Encode(again) != edit.Encode(live); drift != c.drift {
				t.Errorf("drift is %t (%v)", drift, err)
			}
			if got := (httpRoute{}).Read(live, routertest.WebSplit()); got.IsZero() != strings.HasSuffix(name, "reset") {
				t.Errorf("read %v", got)
			}
			if end := mustApply(t, live, router.Traffic{}); sketch(end) != c.end || end.GetAnnotations() != nil {
				t.Errorf("ended as %s with %v, want %s", sketch(end), end.GetAnnotations(), c.end)
			}
		})
	}
}

func TestLostMarker(t *testing.T) {
	for end, traffic := range map[string]router.Traffic{
		"/ web=100": {Weight: 100},
		"/ web=1":   {Matches: []router.Match{{{Type: router.Cookie, Name: "a.b", Value: `x\y`}, {Type: router.Method, Name: "", Value: "GET"}}, {{Type: router.Cookie, Name: "c", Value: ""}}}},
	} {
		for _, annotations := range []map[string]string{nil, {"canary-step.dev/route.web": "{damaged"}} {
			live := mustApply(t, routeOf(ruleTo(prefix("/"), ref("web", 1))), traffic)
			live.SetAnnotations(annotations)
			kind := router.Kind{Editor: httpRoute{}}
			if got := kind.Read(live, routertest.WebSplit()); !got.Equal(traffic) {
				t.Errorf("read %v, want %v", got, traffic)
			}
			routertest.Same(t, "a second apply", routertest.Unmarked(live), routertest.Unmarked(routertest.Edited(t)(kind.Apply(live, routertest.WebSplit(), traffic))))
			if got := routertest.Edited(t)(kind.Apply(live, routertest.WebSplit(), router.Traffic{})); sketch(got) != end || got.GetAnnotations() != nil {
				t.Errorf("ended as %s, want %s", edit.Encode(got), end)
			}
		}
	}
}

func TestNewerMarkerIsRefused(t *testing.T) {
	obj := routeOf(ruleTo(prefix("/"), ref("web", 1)))
	obj.SetAnnotations(map[string]string{"canary-step.dev/route.web": `{"undo":7,"formatVersion":3}`})
	if _, err := (httpRoute{}).Apply(obj, routertest.WebSplit(), router.Traffic{}); fault.Of(err) != fault.Invalid {
		t.Errorf("got %v", err)
	}
}

func TestMarkerKeysAreValidAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("a", 62), map[string]bool{}
	for _, s := range []router.Split{{Namespace: "shop", Stable: "web", Canary: ""}, {Namespace: "other", Stable: "web", Canary: ""}, {Namespace: "shop", Stable: long + "x", Canary: ""}, {Namespace: "shop", Stable: long + "y", Canary: ""}} {
		key := edit.MarkerKey(routeOf(), s)
		if problems := validation.IsQualifiedName(key); len(problems) > 0 || seen[key] {
			t.Errorf("%s repeats or is invalid: %v", key, problems)
		}
		seen[key] = true
	}
}

func TestCookieWithAnyValue(t *testing.T) {
	pattern := regexp.MustCompile(edit.Lower(router.Condition{Type: router.Cookie, Name: "a.b", Value: ""}).Value)
	for header, want := range map[string]bool{"a.b=": true, "x=1;a.b=2; y=3": true, "axb=1": false, "x=a.b=1": false, "a.bc=1": false} {
		if pattern.MatchString(header) != want {
			t.Errorf("%q: want %t", header, want)
		}
	}
}

func TestStatus(t *testing.T) {
	cond := func(kind, status string, generation int64) object {
		return object{"type": kind, "status": status, "observedGeneration": generation, "reason": "Why"}
	}
	entry := func(name string, conditions ...object) object {
		return object{"parentRef": object{"name": name, "namespace": "shop", "kind": "Gateway"}, "conditions": routertest.List(conditions...)}
	}
	good := func(name string, generation int64, more ...object) object {
		return entry(name, append(more, cond("Accepted", "True", generation), cond("ResolvedRefs", "True", generation))...)
	}
	for _, c := range []struct {
		entries []object
		unseen  bool
		pending string
	}{
		{[]object{good("a", 2), good("b", 2), good("gone", 1), entry("a", cond("Policy", "True", 1))}, false, ""},
		{[]object{good("a", 2)}, false, "Gateway shop/b has not reported"},
		{[]object{good("a", 2), good("b", 1)}, true, "shop/b reports generation 1"},
		{[]object{good("a", 2), entry("b", cond("Accepted", "True", 2))}, false, "not reported ResolvedRefs"},
		{[]object{entry("a", cond("Accepted", "True", 2), cond("ResolvedRefs", "False", 2)), good("b", 2)}, false, "ResolvedRefs=False (Why)"},
		{[]object{good("a", 2, cond("PartiallyInvalid", "True", 2)), good("b", 2)}, false, "PartiallyInvalid"},
	} {
		obj := routeOf()
		obj.SetGeneration(2)
		obj.Object["status"] = object{"parents": routertest.List(c.entries...)}
		if u := (httpRoute{}).Status(obj); u != (router.Status{}) {
			t.Errorf("with no parentRefs: %+v", u)
		}
		edit.Child(obj.Object, "spec")["parentRefs"] = routertest.List(object{"name": "a"}, object{"name": "b"})
		u := httpRoute{}.Status(obj)
		if (u.Unseen != "") != c.unseen || (u.Pending == "") != (c.pending == "") || !strings.Contains(u.Pending, c.pending) {
			t.Errorf("got %+v, want unseen %t and pending %q", u, c.unseen, c.pending)
		}
	}
}

func TestCopiesKeepToTheOldLimitOfMatches(t *testing.T) {
	var five []object
	for i := range 5 {
		five = append(five, prefix(fmt.Sprint("/p", i)))
	}
	either := router.Traffic{Matches: []router.Match{{{Type: router.Header, Name: "a", Value: "1"}}, {{Type: router.Header, Name: "b", Value: "1"}}}}
	for _, c := range []struct {
		version string
		rules   int
		want    []int // the number of matches in each copy; none for a refusal
	}{{"v1", 1, []int{8, 2}}, {"v1beta1", 1, []int{8, 2}}, {"v1", 15, []int{10}}, {"v1beta1", 15, nil}} {
		rules := slices.Repeat([]object{ruleTo(prefix("/other"), ref("old", 1))}, c.rules-1)
		obj := routeOf(append(rules, with(ruleTo(nil, ref("web", 1)), "matches", routertest.List(five...)))...)
		obj.SetAPIVersion("gateway.networking.k8s.io/" + c.version)
		var got []int
		edited, err := httpRoute{}.Apply(obj, routertest.WebSplit(), either)
		if err == nil {
			for _, rule := range rulesOf(edited)[c.rules:] {
				got = append(got, len(edit.Children(rule, "matches")))
				if rule["name"] != nil {
					t.Errorf("a copy of an unnamed rule is named %s, which older CRDs would drop", rule["name"])
				}
			}
			routertest.Same(t, "a second apply", edited, mustApply(t, edited, either))
			routertest.Same(t, "the restored route", obj, mustApply(t, edited, router.Traffic{}))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%d rules at %s: got copies of %v matches (%v), want %v", c.rules, c.version, got, err, c.want)
		}
	}
}
