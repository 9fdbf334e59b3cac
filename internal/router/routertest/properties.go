// Package routertest has the properties and helpers that the tests of all providers share.
package routertest

import (
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

// Subject is what a provider supplies to run the shared properties.
type Subject struct {
	router.Editor
	// Generate makes a defaulted route in namespace shop, which may name the Services web and api.
	Generate func(*rand.Rand) *unstructured.Unstructured
	// Send is a model of the data plane, written apart from the provider.
	Send func(*unstructured.Unstructured, *http.Request) Outcome
	// Admit stands in for the API server: it returns why the object would be refused or defaulted.
	Admit func(*unstructured.Unstructured) error
	// Conditions are those that the provider can express.
	Conditions []router.Condition
}

// Outcome gives the share of such requests that each destination gets.
type Outcome map[Destination]float64

// Destination is a Service and everything else that decides what becomes of the request.
type Destination struct{ Service, Handling string }

// CopiesTo is where a mirror sends. Its share in an outcome comes on top of the others.
func CopiesTo(service string) Destination { return Destination{Service: "copies to " + service} }

func (s Subject) traffic(r *rand.Rand) router.Traffic {
	if r.IntN(2) == 0 {
		return router.Traffic{Weight: Pick(r, 1, 20, 100, 1+r.IntN(100))}
	}
	var t router.Traffic
	for range 1 + r.IntN(2) {
		var m router.Match
		for _, i := range r.Perm(len(s.Conditions))[:1+r.IntN(2)] {
			m = append(m, s.Conditions[i])
		}
		t.Matches = append(t.Matches, m)
	}
	return t
}

func (s Subject) trafficOrMirror(r *rand.Rand) router.Traffic {
	if r.IntN(2) == 0 {
		return router.Traffic{Mirror: Pick(r, 1, 20, 100, 1+r.IntN(100))}
	}
	return s.traffic(r)
}

// RandomRequest draws from the paths, headers and parameters that generated routes test.
func RandomRequest(r *rand.Rand) *http.Request {
	url := "http://shop" + Pick(r, "/", "/a", "/a/b", "/a/b/c", "/ab", "/c") + Pick(r, "", "?q=1", "?q=2", "?beta=1", "?q=1&beta=1")
	req, err := http.NewRequest(Pick(r, "GET", "POST"), url, nil)
	if err != nil {
		panic(err)
	}
	for _, h := range [][]string{
		{"X-Canary", "yes", "no"},
		{"X-Team", "red", "blue"},
		{"X-User", "u1", "guest"},
		{"Cookie", "beta=1.0", "a=b; beta=1.0; c=d", "xbeta=1.0", "beta=1x0", "beta=1.00"},
	} {
		if r.IntN(4) > 0 {
			req.Header.Set(h[0], Pick(r, h[1:]...))
		}
	}
	return req
}

// Satisfies is a model of a condition, written apart from the providers.
func Satisfies(req *http.Request, c router.Condition) bool {
	switch c.Type {
	case router.Header:
		return req.Header.Get(c.Name) == c.Value
	case router.HeaderRegex:
		return regexp.MustCompile(c.Value).MatchString(req.Header.Get(c.Name))
	case router.Cookie:
		cookie, err := req.Cookie(c.Name)
		return err == nil && (c.Value == "" || cookie.Value == c.Value)
	case router.QueryParam:
		return req.URL.Query().Get(c.Name) == c.Value
	}
	return c.Type == router.Method && req.Method == c.Value
}

// Shifted is what t means: only the Service's share moves, and is handled as before.
func Shifted(before Outcome, req *http.Request, s router.Split, t router.Traffic) Outcome {
	part := float64(t.Weight) / 100
	for _, m := range t.Matches {
		if !slices.ContainsFunc(m, func(c router.Condition) bool { return !Satisfies(req, c) }) {
			part = 1
		}
	}
	after := Outcome{}
	for d, share := range before {
		if d.Service == s.Stable {
			after[Destination{s.Canary, d.Handling}] += share * part
			after[CopiesTo(s.Canary)] += share * float64(t.Mirror) / 100
			share *= 1 - part
		}
		after[d] += share
	}
	maps.DeleteFunc(after, func(_ Destination, share float64) bool { return share == 0 })
	return after
}

// try applies t, checks what holds for every edit, and returns nil on a refusal.
func (s Subject) try(t *testing.T, obj *unstructured.Unstructured, split router.Split, traffic router.Traffic) *unstructured.Unstructured {
	t.Helper()
	input := obj.DeepCopy()
	out, err := s.Apply(obj, split, traffic)
	Same(t, "the argument", input, obj)
	if err != nil {
		if traffic.IsZero() || fault.Of(err) != fault.Invalid {
			t.Fatalf("apply %v: %v", traffic, err)
		}
		return nil
	}
	if err := s.Admit(out); err != nil {
		t.Fatalf("apply %v: %v\n%s", traffic, err, edit.Encode(out))
	}
	return out
}

func (s Subject) routes(t *testing.T, r *rand.Rand, original, edited *unstructured.Unstructured, live map[router.Split]router.Traffic) {
	t.Helper()
	for range 30 {
		req := RandomRequest(r)
		want := s.Send(original, req)
		for split, traffic := range live {
			want = Shifted(want, req, split, traffic)
		}
		if got := s.Send(edited, req); !maps.EqualFunc(want, got, func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
			t.Fatalf("%s %s %v under %v\nwant %v\ngot  %v\n%s", req.Method, req.URL, req.Header, live, want, got, edit.Encode(edited))
		}
	}
}

// CheckProperties walks two releases through random steps on generated routes, and ends them in either order.
func CheckProperties(t *testing.T, s Subject) { s.walk(t, 600, s.traffic) }

// CheckCombinedProperties is CheckProperties with steps that have both a weight and a match.
func CheckCombinedProperties(t *testing.T, s Subject) {
	s.walk(t, 150, func(r *rand.Rand) router.Traffic {
		traffic := s.traffic(r)
		if len(traffic.Matches) > 0 && r.IntN(3) > 0 {
			traffic.Weight, traffic.KeepMatch = Pick(r, 1, 20, 100, 1+r.IntN(100)), true
		}
		return traffic
	})
}

// CheckMirrorProperties is checkProperties with mirrors among the steps. The subject's send must report copiesTo.
func CheckMirrorProperties(t *testing.T, s Subject) { s.walk(t, 600, s.trafficOrMirror) }

func (s Subject) walk(t *testing.T, seeds uint64, step func(*rand.Rand) router.Traffic) {
	var applied, refused, together int
	for seed := range seeds {
		func() {
			defer func() {
				if t.Failed() {
					t.Logf("seed %d", seed)
				}
			}()
			r := rand.New(rand.NewPCG(seed, 0))
			original := s.Generate(r)
			obj, live := original, map[router.Split]router.Traffic{}
			for range 5 {
				split, traffic := Pick(r, WebSplit(), APISplit()), step(r)
				if r.IntN(6) == 0 {
					traffic = router.Traffic{}
				}
				if !s.Serves(obj, split.Namespace, split.Stable) {
					continue
				}
				next := s.try(t, obj, split, traffic)
				if next == nil {
					refused++
					continue
				}
				applied++
				obj, live[split] = next, traffic
				s.routes(t, r, original, obj, live)
				for split, traffic := range live {
					Same(t, "a second apply of "+traffic.String(), obj, s.try(t, obj, split, traffic))
					if got := s.Read(obj, split); !got.Equal(traffic) {
						t.Fatalf("read %v after applying %v\n%s", got, traffic, edit.Encode(obj))
					}
				}
				if !live[WebSplit()].IsZero() && !live[APISplit()].IsZero() {
					together++
				}
			}
			for _, order := range [][2]router.Split{{WebSplit(), APISplit()}, {APISplit(), WebSplit()}} {
				half := s.try(t, obj, order[0], router.Traffic{})
				s.routes(t, r, original, half, map[router.Split]router.Traffic{order[1]: live[order[1]]})
				Same(t, "the remaining release", half, s.try(t, half, order[1], live[order[1]]))
				Same(t, "the route after both ended", original, s.try(t, half, order[1], router.Traffic{}))
			}
		}()
	}
	t.Logf("%d steps applied, %d with both releases live; %d refused", applied, together, refused)
	if applied < 3*refused || together < applied/10 {
		t.Error("too few steps were applied for the properties to mean much")
	}
}
