package gateway

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/routertest"
)

func TestCopiesAgainstAnotherRoutesRules(t *testing.T) {
	const (
		envoy                  = "gateway.envoyproxy.io/gatewayclass-controller"
		root, api              = "path: {type: PathPrefix, value: /}", "path: {type: PathPrefix, value: /api}"
		query, header          = ", queryParams: [{name: admin, value: '1'}]", ", headers: [{name: x-admin, value: '1'}]"
		shop, wildcard, closed = "shop.example.com", "'*.example.com'", "path: {type: PathPrefix, value: /api/admin}"
	)
	route := func(parent, host, match, service, controller string) *unstructured.Unstructured {
		return routertest.Parse(t, fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: %s, namespace: shop},
			spec: {parentRefs: [{%s}], hostnames: [%s], rules: [{matches: [{%s}], backendRefs: [{name: %[1]s, port: 80, weight: 1}]}]},
			status: {parents: [{parentRef: {%[2]s}, controllerName: %[5]s, conditions: [{type: Accepted, status: "True"}]}]}}`, service, parent, host, match, controller))
	}
	const https = "name: edge, sectionName: https"
	for name, c := range map[string]struct {
		host, match, theirParent, theirHost, theirMatch string
		traffic                                         router.Traffic
		onTraefik, onEnvoy                              bool
	}{
		"a query on the same path":       {shop, api, https, shop, api + query, sticky(), true, true},
		"a header on the same path":      {shop, api, "name: edge", shop, api + header, sticky(), true, true},
		"the same match":                 {shop, api, https, shop, api, sticky(), true, true},
		"the listener's host":            {shop, root, https, "", root + query, sticky(), true, true},
		"a host under our wildcard":      {wildcard, root, https, shop, root, sticky(), true, false},
		"a method against a longer path": {shop, api, https, shop, closed, routertest.Spelt("method GET"), true, false},
		"a method on the same path":      {shop, api, https, shop, api + ", method: POST", sticky(), false, false},
		"a longer path":                  {shop, api, https, shop, closed, sticky(), false, false},
		"a shorter path":                 {shop, api, https, shop, root + header, sticky(), false, false},
		"another host":                   {shop, api, https, "blog.example.com", api + query, sticky(), false, false},
		"a default under a wildcard":     {shop, root, https, wildcard, root, sticky(), false, false},
		"a default with no host":         {shop, root, https, "", root, sticky(), false, false},
		"a redirect on another listener": {shop, root, "name: edge, sectionName: http", shop, root, sticky(), false, false},
		"another gateway":                {shop, api, "name: inner", shop, api + query, sticky(), false, false},
		"a header that the match denies": {shop, api, https, shop, api + header, routertest.Spelt("header x-admin=0"), false, false},
	} {
		for controller, want := range map[string]bool{traefikController: c.onTraefik, envoy: c.onEnvoy} {
			before := route(https, c.host, c.match, "web", controller)
			after := routertest.Edited(t)(httpRoute{}.Apply(before, routertest.WebSplit(), c.traffic))
			if _, got := overtakes(before, after, route(c.theirParent, c.theirHost, c.theirMatch, "admin", controller)); got != want {
				t.Errorf("%s, under %s: requests are taken: %t", name, controller, got)
			}
		}
	}
}
