package aws

import (
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/routertest"
	"github.com/canary-step/canary-step/pkg/route/traffic"
)

func webPath() object { return path("/web", "Prefix", "web", object{"number": int64(80)}) }

func TestFormat1MarkerIsReadWhole(t *testing.T) { routertest.ReadsWhole[undo]("ingress")(t) }

func TestABrowserStaysUntilItIsLetGo(t *testing.T) {
	req := httptest.NewRequestWithContext(t.Context(), "GET", "/web", nil)
	req.Header.Set("Cookie", "AWSALBTG=web-canary")
	obj := ingressOf(nil, webPath())
	for _, step := range []struct {
		traffic router.Traffic
		want    float64
	}{{traffic.Weighted(20, false, true), 1}, {traffic.Weighted(20, false, false), 0.2}, {traffic.Weighted(50, false, true), 1}, {router.Traffic{}, 0}} {
		obj = routertest.Edited(t)(Editor{}.Apply(obj, routertest.WebSplit(), step.traffic))
		got := 0.0
		for d, share := range (balancer{}).send(obj, req) {
			if d.Service == "web-canary" {
				got += share
			}
		}
		if _, err := listener(obj); err != nil || got != step.want {
			t.Errorf("at %s, the canary gets %v of its browser's requests: %v", step.traffic, got, err)
		}
	}
}

func TestTheEditGoesWhateverBecameOfTheIngress(t *testing.T) {
	web, original := routertest.WebSplit(), ingressOf(nil, webPath())
	both := router.Traffic{Weight: 20, KeepMatch: true, Matches: routertest.CanaryHeader().Matches}
	drop := func(key string) func(*unstructured.Unstructured) {
		return func(obj *unstructured.Unstructured) {
			unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", key)
		}
	}
	for name, disturb := range map[string]func(*unstructured.Unstructured){
		"the marker is lost": drop("canary-step.dev/route.web"),
		"the action is lost": drop(actionsKey + "web"),
		"the spec is reset":  func(obj *unstructured.Unstructured) { obj.Object["spec"] = original.DeepCopy().Object["spec"] },
	} {
		edited := routertest.Edited(t)(Editor{}.Apply(awsRouter{}.Introduce(router.Kind{}, original, web), web, both))
		if disturb(edited); !(Editor{}).Serves(edited, "shop", "web") || (Editor{}).Read(edited, web).Equal(both) {
			t.Errorf("%s, and it reads as %s", name, Editor{}.Read(edited, web))
		}
		routertest.Same(t, "the Ingress after "+name, original, routertest.Edited(t)(Editor{}.Apply(edited, web, router.Traffic{})))
	}
}

func TestRefusals(t *testing.T) {
	plain, byDefault := ingressOf(nil, webPath()), ingressOf(nil, webPath())
	byDefault.Object["spec"].(object)["defaultBackend"] = webPath()["backend"]
	for want, c := range map[string]struct {
		obj   *unstructured.Unstructured
		match string
	}{
		"wildcards":        {plain, "header a=*"},
		"cookie cannot":    {plain, "cookie a=b"},
		"6 values":         {plain, "header a=1 & header b=2 & method GET"},
		"only once":        {plain, "source-ip 10.0.0.0/8 & source-ip 10.1.0.0/16"},
		"does not take":    {plain, "header Host=a"},
		"default backend":  {byDefault, "method GET"},
		"several ports":    {ingressOf(nil, webPath(), path("/", "Prefix", "web", object{"name": "http"})), "method GET"},
		"action of your":   {ingressOf(map[string]string{actionsKey + "web": `{"type":"redirect"}`}, webPath()), "method GET"},
		"not a JSON list":  {ingressOf(map[string]string{conditionsKey + "web": "{"}, webPath()), "method GET"},
		"no path names Se": {ingressOf(nil, path("/", "Prefix", "api", object{"name": "http"})), "method GET"},
	} {
		if _, err := (Editor{}).Apply(c.obj, routertest.WebSplit(), routertest.Spelt(c.match)); fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheActionsKeyIsAlwaysValid(t *testing.T) {
	for length, fits := range map[int]bool{55: true, 56: false} {
		split := router.Split{Namespace: "shop", Stable: strings.Repeat("a", length), Canary: "a-canary"}
		obj := ingressOf(nil, path("/", "Prefix", split.Stable, object{"name": "http"}))
		_, err := Editor{}.Apply(obj, split, router.Traffic{Weight: 20})
		if valid := len(validation.IsQualifiedName(actionsKey+split.Stable)) == 0; valid != fits || (err == nil) != fits {
			t.Errorf("a name of %d characters gives %v", length, err)
		}
	}
}
