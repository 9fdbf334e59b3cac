package route

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
)

func TestGRPCRouteProperties(t *testing.T) {
	checkProperties(t, subject{
		Provider: grpcRoute{}, generate: generateGRPCRoute, admit: admitGRPC,
		send: func(obj *unstructured.Unstructured, req *http.Request) outcome {
			return sendRanked(obj, req, grpcModelRank)
		},
		conditions: []Condition{{Header, "X-Canary", "yes"}, {Header, "X-Team", "red"}, {HeaderRegex, "x-user", `^u\d+$`}, {Cookie, "beta", "1.0"}},
	})
}

func grpcRouteOf(rules ...object) *unstructured.Unstructured {
	obj := routeOf(rules...)
	obj.SetKind("GRPCRoute")
	return obj
}

func calling(service, method string) object {
	m := object{"type": "Exact"}
	for field, name := range map[string]string{"service": service, "method": method} {
		if name != "" {
			m[field] = name
		}
	}
	return object{"method": m}
}

// generateGRPCRoute gives an HTTPRoute's rules the matches of gRPC.
func generateGRPCRoute(r *rand.Rand) *unstructured.Unstructured {
	rules := rulesOf(generateHTTPRoute(r))
	for _, rule := range rules {
		delete(rule, "filters")
		var matches []object
		for range children(rule, "matches") {
			m := pick(r, calling("a", ""), calling("a", "b"), calling("ab", ""), calling("c", ""), calling("c", "d"), calling("", "b"), object{})
			if r.IntN(10) == 0 {
				m["headers"] = list(exact("x-team", pick(r, "red", "blue")))
			}
			matches = append(matches, m)
		}
		if setChildren(rule, "matches", matches); r.IntN(10) == 0 {
			delete(rule, "matches")
		}
	}
	return grpcRouteOf(rules...)
}

func grpcModelRank(m object, req *http.Request) []int {
	called := strings.Split(req.URL.Path+"/", "/")[1:]
	var rank []int
	for i, field := range []string{"service", "method"} {
		name, set := child(m, "method")[field].(string)
		if set && name != called[i] {
			return nil
		}
		rank = append(rank, len(name))
	}
	headers := modelRank(with(prefix("/"), "headers", m["headers"]), req)
	if headers == nil {
		return nil
	}
	return append(rank, headers...)
}

func admitGRPC(obj *unstructured.Unstructured) error {
	for _, rule := range rulesOf(obj) {
		for _, m := range children(rule, "matches") {
			if _, verb := m["method"].(string); verb || m["path"] != nil || m["queryParams"] != nil {
				return errors.New("a match has a field of HTTPRoute")
			}
		}
	}
	return admitHTTP(obj)
}

func TestGRPCRouteRefusals(t *testing.T) {
	all := ruleTo(object{}, ref("web", 1))
	for _, c := range []struct {
		want    string
		other   object
		traffic Traffic
	}{
		{"query-param cannot be matched", object{}, matching(Condition{QueryParam, "q", "1"})},
		{"method cannot be matched", object{}, matching(Condition{Method, "", "POST"})},
		{"source-ip cannot be matched", object{}, matching(Condition{SourceIP, "", "10.0.0.0/8"})},
		{"mirrors gRPC", object{}, Traffic{Mirror: 5}},
		{"on Traefik", calling("shop.Cart", ""), canaryHeader()},
	} {
		_, err := grpcRoute{}.Apply(grpcRouteOf(all, ruleTo(c.other, ref("old", 1))), webSplit(), c.traffic)
		if fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "GRPCRoute shop/front") {
			t.Errorf("want a refusal with %q, got %v", c.want, err)
		}
	}
}

func TestGRPCRouteWithOnlyOurRuleEndsWithNone(t *testing.T) {
	live, err := grpcRoute{}.Apply(grpcRouteOf(ruleTo(object{}, ref("web", 1))), webSplit(), canaryHeader())
	if err != nil {
		t.Fatal(err)
	}
	setChildren(child(live.Object, "spec"), "rules", rulesOf(live)[1:])
	if end, err := (grpcRoute{}).Apply(live, webSplit(), Traffic{}); err != nil || child(end.Object, "spec")["rules"] != nil {
		t.Errorf("ended as %v, %v", end, err)
	}
}
