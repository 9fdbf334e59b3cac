package traefik

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
	"github.com/canary-step/canary-step/internal/router/routertest"
)

func TestProperties(t *testing.T) {
	routertest.CheckCombinedProperties(t, routertest.Subject{
		Editor: ingressRoute{}, Generate: generate, Send: send, Admit: admit,
		Conditions: routertest.Spelt(`header X-Canary=yes & header-regex x-user=^u\d+$ & cookie beta=1.0 & query-param beta=1 & method GET`).Matches[0],
	})
}

func TestFormat1MarkerIsReadWhole(t *testing.T) {
	routertest.ReadsWhole[[]savedRule]("ingressroute")(t)
}

func routeOf(rules ...object) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object{
		"apiVersion": "traefik.io/v1alpha1", "kind": "IngressRoute", "metadata": object{"namespace": "shop", "name": "front"},
		"spec": object{"future": "kept", "routes": routertest.List(rules...)},
	}}
}

// generate gives each rule a rank of its own, since Traefik breaks ties in no defined way. Many differ by only 1.
func generate(r *rand.Rand) *unstructured.Unstructured {
	matches := []string{"PathPrefix(`/`)", "PathPrefix(`/a`)", "PathPrefix(`/ab`)", "PathPrefix(`/a/b`)", "PathPrefix(`/c`) || Method(`POST`)"}
	var rules []object
	for _, i := range r.Perm(len(matches))[:1+r.IntN(4)] {
		refs := []object{{"name": routertest.Pick(r, "web", "api"), "port": int64(80)}}
		for range r.IntN(3) {
			refs = append(refs, routertest.Pick(r,
				object{"name": "old"}, object{"name": refs[0]["name"], "port": "admin", "namespace": "shop"},
				object{"name": "web", "kind": "TraefikService"}, object{"name": "web", "namespace": "blog"}))
		}
		for j, ref := range refs {
			if weight := routertest.Pick[int64](r, -1, 0, 3, 90); weight > 0 || weight == 0 && j > 0 {
				ref["weight"] = weight
			}
		}
		rule := object{"match": matches[i], "services": routertest.List(refs...), "middlewares": routertest.List(object{"name": fmt.Sprint("m", i)})}
		if r.IntN(4) == 0 {
			rule["priority"] = int64(100 - i)
		}
		rules = append(rules, rule)
	}
	return routeOf(rules...)
}

// holds is a model of Traefik's rules, which are Go expressions.
func holds(expr ast.Expr, req *http.Request) bool {
	switch e := expr.(type) {
	case *ast.ParenExpr:
		return holds(e.X, req)
	case *ast.UnaryExpr:
		return !holds(e.X, req)
	case *ast.BinaryExpr:
		if e.Op == token.LOR {
			return holds(e.X, req) || holds(e.Y, req)
		}
		return holds(e.X, req) && holds(e.Y, req)
	}
	call := expr.(*ast.CallExpr)
	first, _ := strconv.Unquote(call.Args[0].(*ast.BasicLit).Value)
	last, _ := strconv.Unquote(call.Args[len(call.Args)-1].(*ast.BasicLit).Value)
	name := call.Fun.(*ast.Ident).Name
	if name == "PathPrefix" {
		return strings.HasPrefix(req.URL.Path, first)
	}
	types := map[string]router.ConditionType{"Header": router.Header, "HeaderRegexp": router.HeaderRegex, "Query": router.QueryParam, "Method": router.Method}
	return routertest.Satisfies(req, router.Condition{Type: types[name], Name: first, Value: last})
}

// send gives a request to all the rules of the highest rank, so that a tie between different ones shows.
func send(obj *unstructured.Unstructured, req *http.Request) routertest.Outcome {
	out, best := routertest.Outcome{}, int64(0)
	for _, rule := range rulesOf(obj) {
		text := rule["match"].(string)
		rank := edit.NumberOr(rule, "priority", int64(len(text)))
		if expr, _ := parser.ParseExpr(text); rank < best || !holds(expr, req) { // admit has parsed it.
			continue
		}
		if rank > best {
			out, best = routertest.Outcome{}, rank
		}
		own, sum := routertest.Outcome{}, 0.0
		for _, ref := range services(rule) {
			service, weight := ref["name"].(string), float64(edit.NumberOr(ref, "weight", 1))
			if ref["kind"] != nil || ref["namespace"] == "blog" {
				service = fmt.Sprint(ref["kind"], ref["namespace"], service)
			}
			if sum += weight; weight > 0 {
				own[routertest.Destination{Service: service, Handling: fmt.Sprint(rule["middlewares"], ref["port"])}] += weight
			}
		}
		for d, weight := range own {
			out[d] = weight / sum
		}
	}
	return out
}

func admit(obj *unstructured.Unstructured) error {
	for _, rule := range rulesOf(obj) {
		if _, err := parser.ParseExpr(matchOf(rule)); err != nil {
			return err
		}
	}
	return nil
}
