package istio

import (
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/routertest"
)

func TestAWeightWithAMatchOrACookie(t *testing.T) {
	for dialect, subsets := range map[router.Dialect][]string{"": {""}, oneSubset: {"v1"}, eachSubset: {"v1", "canary"}} {
		t.Run("dialect="+string(dialect), func(t *testing.T) {
			t.Parallel()
			subject := routertest.Subject{
				Editor: virtualService{dialect}, Send: (&envoy{dialect: dialect}).send, Admit: admitVirtualService,
				Generate:   func(r *rand.Rand) *unstructured.Unstructured { return randomVirtualService(r, subsets) },
				Conditions: routertest.Spelt("header X-Canary=yes & cookie beta=1.0 & query-param beta=1").Matches[0],
			}
			routertest.CheckCombinedProperties(t, subject)
			routertest.CheckStickyProperties(t, subject)
		})
	}
}

func TestStickyRefusals(t *testing.T) {
	sticky := router.Traffic{Weight: 20, Sticky: &router.Sticky{ID: "0a"}}
	const web = "{destination: {host: web}}"
	for spec, want := range map[string]string{
		"{tcp: [{route: [" + web + "]}]}":                                                                     "only tcp or tls",
		"{http: [{match: [{headers: {cookie: {prefix: a}}}], route: [" + web + "]}]}":                         "cookie header",
		"{http: [{route: [{destination: {host: web}, headers: {response: {add: {set-cookie: a=b}}}}]}]}":      "adds set-cookie",
		"{http: [{route: [{destination: {host: web}, weight: 50}, {destination: {host: old}, weight: 50}]}]}": "several destinations",
	} {
		_, err := virtualService{}.Apply(istioObject(VirtualService, spec), routertest.WebSplit(), sticky)
		if fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	const host = "{hosts: [shop], gateways: [edge], http: "
	admin := istioObject(VirtualService, host+"[{match: [{uri: {prefix: /admin}}], route: [{destination: {host: admin}}]}]}")
	admin.SetName("admin")
	err := ValidateMerged([]*unstructured.Unstructured{admin}, istioObject(VirtualService, host+"[{route: ["+web+"]}]}"), routertest.WebSplit(), sticky)
	if fault.Of(err) != fault.Invalid {
		t.Errorf("the copy of a catch-all rule may take the requests for /admin: %v", err)
	}
}
