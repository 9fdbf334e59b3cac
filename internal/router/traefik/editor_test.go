package traefik

import (
	"go/parser"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
	"github.com/canary-step/canary-step/internal/router/routertest"
)

func rule(match, service string) object {
	return object{"match": match, "services": routertest.List(object{"name": service})}
}

func TestAValueStaysTextInARule(t *testing.T) {
	const value = "a`) || PathPrefix(`/\") \\"
	expr, err := parser.ParseExpr(matcher(router.Condition{Type: router.Header, Name: "X-A", Value: value}))
	if err != nil || !holds(expr, &http.Request{Header: http.Header{"X-A": {value}}}) || holds(expr, &http.Request{}) {
		t.Errorf("the value is not matched as text: %v", err)
	}
}

func TestTheEditGoesWhateverBecameOfTheRoute(t *testing.T) {
	web := routertest.WebSplit()
	both := router.Traffic{Weight: 20, KeepMatch: true, Matches: routertest.CanaryHeader().Matches}
	original := routeOf(rule("PathPrefix(`/`)", "web"), rule("Host(`preview`)", "web-canary"))
	for name, disturb := range map[string]func(*unstructured.Unstructured){
		"the marker is lost": func(obj *unstructured.Unstructured) { obj.SetAnnotations(nil) },
		"the spec is reset":  func(obj *unstructured.Unstructured) { obj.Object["spec"] = original.DeepCopy().Object["spec"] },
		"a weight is edited": func(obj *unstructured.Unstructured) { services(rulesOf(obj)[0])[0]["weight"] = int64(7) },
		"the Service is removed": func(obj *unstructured.Unstructured) {
			edit.SetChildren(rulesOf(obj)[0], "services", services(rulesOf(obj)[0])[1:])
		},
	} {
		for _, editor := range []router.Editor{ingressRoute{}, edit.Recalling(Provider().Kinds[0], both).Editor} {
			edited := routertest.Edited(t)(editor.Apply(original, web, both))
			disturb(edited)
			routertest.Same(t, "the route after "+name, original, routertest.Edited(t)(editor.Apply(edited, web, router.Traffic{})))
		}
	}
	if !(ingressRoute{}).OwnsCanary(original, web) {
		t.Error("the owner's route for previews is not seen")
	}
}

func TestRefusals(t *testing.T) {
	old, last, shared := rule("Path(`/`)", "web"), rule("Path(`/`)", "web"), rule("Path(`/`)", "web")
	old["syntax"], last["priority"], shared["services"] = "v2", int64(-1), routertest.List(object{"name": "web"}, object{"name": "api"})
	for want, obj := range map[string]*unstructured.Unstructured{
		"syntax v2": routeOf(old), "priority -1": routeOf(last), "no route names": routeOf(rule("Path(`/`)", "api")),
		"api's release": routertest.Edited(t)(ingressRoute{}.Apply(routeOf(shared), routertest.APISplit(), router.Traffic{Weight: 5})),
	} {
		if _, err := (ingressRoute{}).Apply(obj, routertest.WebSplit(), routertest.CanaryHeader()); fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestACopyMustNotTieWithAnotherIngressRoute(t *testing.T) {
	own := routeOf(rule("Host(`a`) && PathPrefix(`/`)", "web"))
	for match, ties := range map[string]bool{
		"Host(`a`) && PathPrefix(`/x`)": true, "Host(`b`) && PathPrefix(`/x`)": false, "Host(`b`) || PathPrefix(`/x`)": true, "Host(`a`) && PathPrefix(`/xy`)": false,
	} {
		if err := checkTies(routertest.WebSplit(), own, routeOf(rule(match, "admin"))); (err != nil) != ties {
			t.Errorf("%s: %v", match, err)
		}
	}
}
