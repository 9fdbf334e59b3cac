package gateway

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
	"github.com/canary-step/canary-step/internal/router/routertest"
)

func TestAWeightWithAMatch(t *testing.T) { routertest.CheckCombinedProperties(t, httpSubject()) }

func TestStickyProperties(t *testing.T) { routertest.CheckStickyProperties(t, httpSubject()) }

func sticky(matches ...router.Match) router.Traffic {
	return router.Traffic{Weight: 20, Sticky: &router.Sticky{ID: "0a", From: 10}, KeepMatch: true, Matches: matches}
}

func TestStickyRefusals(t *testing.T) {
	web := func(path string) object { return ruleTo(prefix(path), ref("web", 1)) }
	headers := routertest.List(object{"type": responseFilter, "responseHeaderModifier": object{"remove": []any{"server"}}})
	for want, c := range map[string]struct {
		route   *unstructured.Unstructured
		traffic router.Traffic
	}{
		"other backends":    {routeOf(ruleTo(prefix("/"), ref("web", 1), ref("old", 1))), sticky()},
		"Cookie header":     {routeOf(ruleTo(with(prefix("/"), "headers", routertest.List(exact("cookie", "a=b"))), ref("web", 1))), sticky()},
		"keeps its session": {routeOf(with(web("/"), "sessionPersistence", object{"sessionName": "id"})), sticky()},
		"no room":           {routeOf(ruleTo(prefix("/"), with(ref("web", 1), "filters", headers))), sticky()},
		"need 20 rules":     {routeOf(web("/a"), web("/b"), web("/c"), web("/d"), web("/e")), sticky()},
		"outrank the match": {routeOf(web("/")), sticky(routertest.Spelt("query-param beta=1").Matches...)},
		"take requests":     {routeOf(web("/"), ruleTo(with(prefix("/"), "queryParams", routertest.List(exact("admin", "1"))), ref("admin", 1))), sticky()},
	} {
		if _, err := (httpRoute{}).Apply(c.route, routertest.WebSplit(), c.traffic); fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestStickySessionsAmongTheOwnersEdits(t *testing.T) {
	apply := func(obj *unstructured.Unstructured, traffic router.Traffic) *unstructured.Unstructured {
		return routertest.Edited(t)(httpRoute{}.Apply(obj, routertest.WebSplit(), traffic))
	}
	own, docs := ruleTo(prefix("/"), ref("web", 1)), ruleTo(prefix("/docs"), ref("docs", 1))
	edited := apply(routeOf(own), sticky())
	if marker := edited.GetAnnotations()["canary-step.dev/route.web"]; !strings.Contains(marker, `"formatVersion":2`) {
		t.Errorf("an older binary would read the marker %s", marker)
	}
	edit.SetChildren(edit.Child(edited.Object, "spec"), "rules", append(rulesOf(edited), docs))
	routertest.Same(t, "the route with an unrelated rule", edited, apply(edited, sticky()))

	lacking := edited.DeepCopy()
	delete(backends(rulesOf(lacking)[0])[1], "filters")
	if mended := apply(lacking, sticky()); len(edit.Children(backends(rulesOf(mended)[0])[1], "filters")) != 1 {
		t.Errorf("the cookie is not set again: %v", mended)
	}
	routertest.Same(t, "the route afterwards", routeOf(own, docs), apply(edited, router.Traffic{}))
}

func TestStickyNeedsAControllerWithFiltersOnBackends(t *testing.T) {
	for name, able := range map[string]bool{"traefik.io/gateway-controller": true, "gateway.nginx.org/nginx-gateway-controller": false} {
		obj := routertest.Parse(t, `{kind: HTTPRoute, metadata: {name: web, namespace: shop}, spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web}]}]},
			status: {parents: [{parentRef: {name: edge}, controllerName: `+name+`, conditions: [{type: Accepted, status: "True"}]}]}}`)
		err := validateCookieSupport(router.Scope{Namespace: "shop", Services: []string{"web"}}, router.NewRoute(kinds()[0], obj), sticky())
		if (err == nil) != able || err != nil && !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
