package route

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestHTTPRouteProperties(t *testing.T) { checkProperties(t, httpSubject()) }

func httpSubject() subject {
	return subject{httpRoute{}, generateHTTPRoute, sendHTTP, admitHTTP, []Condition{
		{Header, "X-Canary", "yes"},
		{Header, "X-Team", "red"},
		{HeaderRegex, "x-user", `^u\d+$`},
		{Cookie, "beta", "1.0"},
		{QueryParam, "beta", "1"},
		{Method, "", "GET"},
	}}
}

func list(items ...object) []any {
	out := make([]any, len(items))
	for i, item := range items {
		out[i] = item
	}
	return out
}

func with(o object, key string, value any) object {
	o[key] = value
	return o
}

func ref(name string, weight int64) object {
	return object{"group": "", "kind": "Service", "name": name, "port": int64(80), "weight": weight}
}

func prefix(path string) object { return object{"path": object{"type": "PathPrefix", "value": path}} }

func exact(name, value string) object { return object{"type": "Exact", "name": name, "value": value} }

func ruleTo(match object, refs ...object) object {
	return object{"matches": list(match), "backendRefs": list(refs...)}
}

func rewrite() []any {
	return list(object{"type": "URLRewrite", "urlRewrite": object{"path": object{"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}}})
}

func routeOf(rules ...object) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object{
		"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute",
		"metadata": object{"namespace": "shop", "name": "front"},
		"spec":     object{"future": "kept", "rules": list(rules...)},
	}}
}

func generateHTTPRoute(r *rand.Rand) *unstructured.Unstructured {
	var rules []object
	for i := range 1 + r.IntN(4) {
		rule := object{"timeouts": object{"request": fmt.Sprintf("%ds", i+1)}, "future": list(object{"n": int64(i)})}
		var matches, refs []object
		for range pick(r, 1, 1, 2) {
			m := with(prefix(pick(r, "/", "/a", "/a/b", "/c")), "future", true)
			switch r.IntN(10) {
			case 0:
				m["headers"] = list(exact("x-team", pick(r, "red", "blue")))
			case 1:
				m["method"] = pick(r, "GET", "POST")
			case 2:
				m["queryParams"] = list(exact("q", "1"))
			case 3:
				child(m, "path")["type"] = "Exact"
			}
			matches = append(matches, m)
		}
		for range 1 + r.IntN(3) {
			b := with(ref(pick(r, "web", "web", "api", "api", "other"), pick[int64](r, 1, 1, 3, 50, 90, 997)), "port", pick[int64](r, 80, 81))
			switch r.IntN(10) {
			case 0:
				b["namespace"] = pick(r, "shop", "elsewhere")
			case 1:
				b["group"], b["kind"] = "example.com", "Bucket"
			case 2:
				b["filters"] = list(object{"type": "ExtensionRef"})
			case 3:
				refs = append(refs, with(clone(b), "weight", int64(0)))
			}
			refs = append(refs, b)
		}
		if len(matches) == 1 && child(matches[0], "path")["type"] == "PathPrefix" && r.IntN(4) == 0 {
			rule["filters"] = rewrite()
		}
		if r.IntN(2) == 0 {
			rule["name"] = fmt.Sprintf("r%d", i)
		}
		rules = append(rules, with(with(rule, "matches", list(matches...)), "backendRefs", list(refs...)))
	}
	return routeOf(rules...)
}

// modelRank is the match's precedence by the specification, or nil if the request does not satisfy it.
func modelRank(m object, req *http.Request) []int {
	path, rank := child(m, "path")["value"].(string), make([]int, 5)
	ok := req.URL.Path == path
	if child(m, "path")["type"] == "Exact" {
		rank[0] = 1
	} else {
		ok = ok || path == "/" || strings.HasPrefix(req.URL.Path, path+"/")
	}
	rank[1] = len(path)
	if method, set := m["method"]; set {
		ok, rank[2] = ok && method == req.Method, 1
	}
	for i, field := range []string{"headers", "queryParams"} {
		for _, item := range children(m, field) {
			c := Condition{[]ConditionType{Header, QueryParam}[i], item["name"].(string), item["value"].(string)}
			if item["type"] == "RegularExpression" {
				c.Type = HeaderRegex
			}
			ok = ok && satisfies(req, c)
			rank[3+i]++
		}
	}
	if !ok {
		return nil
	}
	return rank
}

func sendHTTP(obj *unstructured.Unstructured, req *http.Request) outcome {
	return sendRanked(obj, req, modelRank)
}

func sendRanked(obj *unstructured.Unstructured, req *http.Request, rankOf func(object, *http.Request) []int) outcome {
	var winner object
	var best []int
	for _, rule := range rulesOf(obj) {
		for _, m := range matchesOr(rule, object{}) {
			if rank := rankOf(m, req); slices.Compare(rank, best) > 0 {
				winner, best = rule, rank
			}
		}
	}
	out, sum := outcome{}, total(winner, func(object) bool { return true })
	var filters []object
	for _, filter := range children(winner, "filters") {
		mirror, isMirror := filter["requestMirror"].(object)
		if !isMirror {
			filters = append(filters, filter)
			continue
		}
		part := float64(numberOr(mirror, "percent", 100)) / 100
		if fraction, set := mirror["fraction"].(object); set {
			part = float64(fraction["numerator"].(int64)) / float64(fraction["denominator"].(int64))
		}
		out[copiesTo(child(mirror, "backendRef")["name"].(string))] += part
	}
	for _, b := range backends(winner) {
		service := b["name"].(string)
		if b["kind"] != "Service" || b["namespace"] == "elsewhere" {
			service = fmt.Sprint(b["kind"], b["namespace"], service)
		}
		handling := fmt.Sprint(winner["timeouts"], filters, winner["future"], b["port"], b["filters"])
		if weightOf(b) > 0 {
			out[destination{service, handling}] += float64(weightOf(b)) / float64(sum)
		}
	}
	return out
}

func admitHTTP(obj *unstructured.Unstructured) error {
	var err error
	check := func(ok bool, problem string) {
		if !ok {
			err = cmp.Or(err, errors.New(problem))
		}
	}
	names, matches := map[any]bool{}, 0
	for _, rule := range rulesOf(obj) {
		n := len(children(rule, "matches"))
		if obj.GetKind() == "GRPCRoute" {
			n = max(n, 1) // Its matches have no default.
		}
		matches += n
		check(n >= 1 && n <= 64 && len(backends(rule)) <= 16, "a rule is out of bounds")
		check(n == 1 || !strings.Contains(encode(rule), "ReplacePrefixMatch"), "a prefix rewrite has several matches")
		check(rule["name"] == nil || !names[rule["name"]], "a rule name repeats")
		names[rule["name"]] = true
		for _, b := range backends(rule) {
			w, isInt := b["weight"].(int64)
			check(isInt && w >= 0 && w <= 1_000_000 && b["group"] != nil && b["kind"] != nil, "a backend is invalid or not defaulted")
		}
		for _, m := range children(rule, "matches") {
			seen := map[string]bool{}
			for _, h := range children(m, "headers") {
				name := strings.ToLower(h["name"].(string))
				check(!seen[name] && h["type"] != nil, "a header repeats or is not defaulted")
				seen[name] = true
			}
		}
	}
	check(len(rulesOf(obj)) <= 16 && matches <= 128, "the route is out of bounds")
	return err
}
