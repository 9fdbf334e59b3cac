package routertest

import (
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
	"github.com/canary-step/canary-step/pkg/route/traffic"
)

// setCookie finds a cookie in a Destination's Handling, which has the headers that are added to the answer.
var setCookie = regexp.MustCompile(`canary-step-[0-9a-f]+=[^;]+`)

// browser is what a client has from its last answer.
type browser struct{ service, cookie string }

// crowd gives the share of all clients that is in each state.
type crowd map[browser]float64

func (c crowd) share(service string) (sum float64) {
	for b, share := range c {
		if b.service == service {
			sum += share
		}
	}
	return sum
}

// visit has every client send the request once, with its cookie. It also returns the share that changed its Service.
func (s Subject) visit(obj *unstructured.Unstructured, req *http.Request, before crowd) (after crowd, moved float64) {
	after = crowd{}
	for b, share := range before {
		own := req.Clone(req.Context())
		own.Header.Set("Cookie", "a=b; "+b.cookie)
		for d, part := range s.Send(obj, own) {
			next := browser{d.Service, b.cookie}
			if set := setCookie.FindString(d.Handling); set != "" {
				next.cookie = set
			}
			if after[next] += share * part; b.service != "" && b.service != d.Service {
				moved += share * part
			}
		}
	}
	return after, moved
}

// CheckStickyProperties follows a crowd of browsers through weights that rise and fall, on generated routes.
func CheckStickyProperties(t *testing.T, s Subject) {
	web, followed := WebSplit(), 0
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 2))
		original, req := s.Generate(r), RandomRequest(r)
		if !s.Serves(original, web.Namespace, web.Stable) {
			continue
		}
		req.Header.Del("Cookie")
		usual, _ := s.visit(original, req, crowd{{}: 1})
		obj, clients, live := original, crowd{{}: 1}, router.Traffic{Matches: Pick(r, nil, CanaryHeader().Matches)}
		for i, weight := range []int{10, 30, 80, 20} {
			next := traffic.Weighted(weight, true, true).After(live, edit.Digest(i))
			edited := s.try(t, obj, web, next)
			if edited == nil || usual.share(web.Stable) > 0 && usual.share(web.Stable) < 1-1e-9 {
				if edited != nil {
					t.Fatalf("seed %d: a rule with several backends is sticky", seed)
				}
				break
			}
			want := float64(weight) / 100 * usual.share(web.Stable)
			if slices.ContainsFunc(next.Matches, func(m router.Match) bool { return Satisfies(req, m[0]) }) {
				want = usual.share(web.Stable)
			}
			before := clients.share(web.Canary)
			after, moved := s.visit(edited, req, clients)
			got := after.share(web.Canary)
			if math.Abs(got-want) > 0.01 || math.Abs(got+after.share(web.Stable)-usual.share(web.Stable)) > 1e-9 {
				t.Fatalf("seed %d: at %s, %v gives %v\n%s", seed, next, req, after, edit.Encode(edited))
			}
			if i > 0 && weight > live.Weight && math.Abs(moved-(got-before)) > 1e-9 && usual.share(web.Stable) > 0 {
				t.Fatalf("seed %d: a browser left the canary as the weight rose to %d", seed, weight)
			}
			if _, flipped := s.visit(edited, req, after); flipped > 0 && usual.share(web.Stable) > 0 {
				t.Fatalf("seed %d: %v of the browsers flip at %s", seed, flipped, next)
			}
			Same(t, "a second apply of "+next.String(), edited, s.try(t, edited, web, next))
			Same(t, "the route after the release", original, s.try(t, edited, web, router.Traffic{}))
			if left := edit.Encode(s.try(t, Unmarked(edited), web, router.Traffic{})); setCookie.MatchString(left) {
				t.Fatalf("seed %d: without the marker, a cookie stays in %s", seed, left)
			}
			if obj, clients, live = edited, after, next; want > 0 {
				followed++
			}
		}
	}
	if t.Logf("%d steps had browsers of the Service", followed); followed < 50 {
		t.Error("too few steps were applied for the properties to mean much")
	}
}
