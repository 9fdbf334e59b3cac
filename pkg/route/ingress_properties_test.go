package route

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
)

func randomIngress(r *rand.Rand) *unstructured.Unstructured {
	backend := func() object {
		service := pick(r, "web", "web", "api", "docs")
		return object{"service": object{"name": service, "port": object{"number": int64(80 + len(service))}}}
	}
	spec := object{"ingressClassName": "c", "future": "spec", "tls": []any{object{"secretName": "tls"}}}
	if r.IntN(4) == 0 {
		spec["defaultBackend"] = backend()
	}
	var rules []object
	for _, i := range r.Perm(3)[:1+r.IntN(2)] {
		var paths []any
		for _, j := range r.Perm(5)[:1+r.IntN(3)] {
			path := []string{"/", "/a", "/a/b", "/ab", "/c"}[j]
			paths = append(paths, object{"path": path, "pathType": pick(r, "Exact", "Prefix"), "backend": backend(), "future": "path"})
		}
		rules = append(rules, object{"host": []string{"shop", "blog", ""}[i], "http": object{"paths": paths}, "future": "rule"})
	}
	setChildren(spec, "rules", rules)
	obj := &unstructured.Unstructured{Object: object{"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "spec": spec}}
	obj.SetNamespace("shop")
	obj.SetName("front")
	obj.SetAnnotations(map[string]string{"team": "shop", pick(r, "a", albPrefix+"order"): "5", pick(r, "b", albPrefix+"actions.web"): "insert a header"})
	return obj
}

// randomIngressTraffic is mostly "one of each list", and sometimes has a combination missing.
func randomIngressTraffic(r *rand.Rand, most int, kinds [][]Condition) Traffic {
	if r.IntN(2) == 0 {
		return Traffic{Weight: pick(r, 1, 100, 1+r.IntN(100))}
	}
	var lists [][]Condition
	for _, i := range r.Perm(len(kinds))[:1+r.IntN(most)] {
		lists = append(lists, []Condition{pick(r, kinds[i]...), pick(r, kinds[i]...)}[:1+r.IntN(2)])
	}
	matches := OneOfEach(lists)
	r.Shuffle(len(matches), func(i, j int) { matches[i], matches[j] = matches[j], matches[i] })
	return Traffic{Matches: matches[:max(1, len(matches)-r.IntN(6)/5)]}
}

// forRequest is the weight that t comes to for one request.
func forRequest(t Traffic, req *http.Request) Traffic {
	fails := func(c Condition) bool {
		switch c.Type {
		case SourceIP:
			return !netip.MustParsePrefix(c.Value).Contains(netip.MustParseAddr(req.RemoteAddr))
		case Cookie:
			c.Value = cmp.Or(c.Value, "always")
		}
		return !satisfies(req, c)
	}
	if slices.ContainsFunc(t.Matches, func(m Match) bool { return !slices.ContainsFunc(m, fails) }) {
		return Traffic{Weight: 100}
	}
	return Traffic{Weight: t.Weight}
}

func keepsUnknownFields(twin *unstructured.Unstructured) bool {
	spec := child(twin.Object, "spec")
	kept := spec["future"] == "spec" && spec["ingressClassName"] == "c" && spec["tls"] != nil && twin.GetAnnotations()["team"] == "shop"
	for _, rule := range children(spec, "rules") {
		kept = kept && rule["future"] == "rule" && !slices.ContainsFunc(children(child(rule, "http"), "paths"), func(p object) bool { return p["future"] != "path" })
	}
	return kept
}

// applyIngress checks what holds for every twin, and returns nil on a refusal.
func applyIngress(t *testing.T, provider Provider, original *unstructured.Unstructured, split Split, traffic Traffic) *unstructured.Unstructured {
	t.Helper()
	obj := original.DeepCopy()
	twin, err := provider.Apply(obj, split, traffic)
	if err != nil {
		if fault.Of(err) != fault.Invalid {
			t.Fatalf("apply %v: %v", traffic, err)
		}
		return nil
	}
	again, _ := provider.Apply(obj, split, traffic)
	same(t, "a second apply", twin, again)
	if none, err := provider.Apply(obj, split, Traffic{}); none != nil || err != nil {
		t.Fatalf("no traffic gives %v, %v", none, err)
	}
	same(t, "the original", original, obj)
	if got := provider.Read(twin, split); !got.Equal(traffic) || !keepsUnknownFields(twin) || provider.Serves(twin, "shop", split.Canary) {
		t.Fatalf("applied %v and read %v from %s", traffic, got, encode(twin))
	}
	return twin
}

func TestIngressProperties(t *testing.T) {
	canary, beta := []Condition{{Header, "X-Canary", "yes"}, {Header, "x-canary", "no"}}, []Condition{{Cookie, "beta", ""}, {Cookie, "beta", "always"}}
	for dialect, c := range map[Dialect]struct {
		send  func([]*unstructured.Unstructured, *http.Request) outcome
		most  int
		kinds [][]Condition
	}{
		Nginx: {nginxSends, 1, [][]Condition{slices.Concat(canary, beta, []Condition{{HeaderRegex, "X-User", `^u\d`}})}},
		ALB:   {albSends, 1, [][]Condition{canary, beta}},
		ALBConditions: {albSends, 4, [][]Condition{
			canary,
			{{Header, "X-Team", "red"}, {Header, "X-Team", "blue"}},
			append(beta, Condition{Cookie, "a", "b"}),
			{{SourceIP, "", "10.1.0.0/16"}, {SourceIP, "", "10.2.0.0/16"}},
		}},
	} {
		provider, counts := speakingIngress(t, dialect), map[string]int{}
		for seed := range uint64(400) {
			t.Run(fmt.Sprint(dialect, "/", seed), func(t *testing.T) {
				r := rand.New(rand.NewPCG(seed, 0))
				original := randomIngress(r)
				objects, live := []*unstructured.Unstructured{original}, map[Split]Traffic{}
				for _, split := range []Split{webSplit(), apiSplit()} {
					if !provider.Serves(original, "shop", split.Stable) {
						continue
					}
					traffic := randomIngressTraffic(r, c.most, c.kinds)
					twin := applyIngress(t, provider, original, split, traffic)
					if twin == nil || VetTwin(objects, original, twin, dialect, split, traffic) != nil {
						counts["refused"]++
						continue
					}
					if twin.GetName() == objects[len(objects)-1].GetName() {
						t.Fatalf("two Ingresses are called %s", twin.GetName())
					}
					objects, live[split] = append(objects, twin), traffic
					counts["applied"]++
					counts["matches"] += min(1, len(traffic.Matches))
				}
				counts["together"] += len(live) / 2
				for range 20 {
					req := randomRequest(r)
					req.Host, req.RemoteAddr = pick(r, "shop", "blog", "other"), pick(r, "10.1.0.1", "10.2.0.1", "10.3.0.1")
					req.Header.Set("Cookie", pick(r, "", "beta=always", "a=b", "beta=1", "xbeta=always"))
					want := c.send(objects[:1], req)
					for split, traffic := range live {
						want = shifted(want, req, split, forRequest(traffic, req))
					}
					if got := c.send(objects, req); !maps.EqualFunc(want, got, func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
						t.Fatalf("%s%s %v under %v\nwant %v\ngot  %v\n%s", req.Host, req.URL.Path, req.Header, live, want, got, encode(objects))
					}
				}
			})
		}
		t.Log(dialect, counts)
		if applied := counts["applied"]; applied < counts["refused"] || counts["matches"] < applied/5 || counts["together"] < applied/10 {
			t.Errorf("%s: too few steps were applied for the properties to mean much: %v", dialect, counts)
		}
	}
}
