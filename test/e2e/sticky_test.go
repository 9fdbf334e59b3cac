//go:build e2e

package e2e

import (
	"context"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/canary-step/canary-step/test/harness"
	"github.com/canary-step/canary-step/test/load"
)

// browser keeps the cookies that it is given, and the version that it last saw.
type browser struct {
	cookies map[string]string
	version string
}

// browse has each browser send a request. It returns the percentage that v2 answered, and how many browsers came to each
// version from the other.
func (r *rig) browse(browsers []browser, headers ...string) (percent float64, came map[string]int) {
	r.t.Helper()
	came = map[string]int{}
	for i := range browsers {
		b, request := &browsers[i], r.Request(harness.Path, headers...)
		if b.cookies == nil {
			b.cookies = map[string]string{"": "theme=dark"}
		}
		request.Header.Set("Cookie", strings.Join(slices.Collect(maps.Values(b.cookies)), "; "))
		reply, err := load.Send(r.t.Context(), request)
		r.must(err)
		equal(r.t, "a browser's status", reply.Status, http.StatusOK)
		for _, cookie := range (&http.Response{Header: reply.ResponseHeader}).Cookies() {
			b.cookies[cookie.Name] = cookie.Name + "=" + cookie.Value
		}
		if b.version != "" && b.version != reply.Version {
			came[reply.Version]++
		}
		if b.version = reply.Version; b.version == "v2" {
			percent += 100 / float64(len(browsers))
		}
	}
	return percent, came
}

// stay wants a share of the browsers on v2, and none to flip afterwards. It returns how many went back to v1 to get there.
func (r *rig) stay(browsers []browser, want float64) (back int) {
	r.t.Helper()
	got, came := r.browse(browsers)
	if r.t.Logf("%.0f%% of the browsers are on v2; they moved: %v", got, came); math.Abs(got-want) > 5 {
		r.t.Errorf("%.0f%% of the browsers are on v2, want %v%%", got, want)
	}
	for range 2 {
		if _, flips := r.browse(browsers); len(flips) > 0 {
			r.t.Errorf("browsers flip at %v%%: %v", want, flips)
		}
	}
	return came["v1"]
}

// The load has a rule of its own, since it would disturb the split that the browsers see.
func TestStickySessionsAndAKeptMatchOnAGateway(t *testing.T) {
	fixture := harness.NewFixture(1)
	fixture.Route.Spec.Rules = append(fixture.Route.Spec.Rules, harness.Rule("/load", harness.Backend(name, 80)))
	r := deploy(t, fixture)
	run, browsers := r.loadOn(r.Request("/load")), make([]browser, 100)
	shift := func(line string) {
		r.step(line)
		r.must(r.SyncGateway(t.Context()))
	}

	r.step("stage --replicas 1 --header x-canary=yes" + image("v2"))
	r.step("set-weight --weight 30 --keep-match --probe-url " + harness.GatewayURL + harness.Path + " --probe-host " + r.Host)
	r.splits(r.Request(harness.Path, "x-canary", "yes"), 100)
	r.shares(r.Request(harness.Path), map[string]float64{"v2": 30})

	shift("set-weight --weight 30 --keep-match --sticky")
	r.stay(browsers, 30)
	r.wroteNothing(r.step("set-weight --weight 30 --keep-match --sticky"))
	shift("set-weight --weight 60 --keep-match --sticky")
	equal(t, "browsers that left the canary as the weight rose", r.stay(browsers, 60), 0)
	r.step(verifyIngress)
	shift("set-weight --weight 20 --keep-match --sticky")
	r.stay(browsers, 20)
	testers, _ := r.browse(browsers, "x-canary", "yes")
	equal(t, "the share of testers with a cookie on v2", math.Round(testers), 100)

	r.end("abort", "aborted", "v1")
	r.stay(browsers, 0)
	r.now(r.Matches(r.original), r.NoTrace())
	r.lostNothing(run)
}

func TestStickySessionsAndAKeptMatchOnAnIngress(t *testing.T) {
	ingress := harness.NewIngress(name, harness.IngressPath(harness.Path, name), harness.IngressPath("/load", name))
	ingress.Annotations[harness.NginxPrefix+"affinity"] = "cookie"
	r := deploy(t, harness.NewFixture(1).Behind(ingress))
	run, browsers := r.loadOn(r.Request("/load")), make([]browser, 100)

	r.shiftIngress("stage --replicas 1 --weight 30 --sticky --keep-match --header x-canary=yes" + image("v2"))
	r.stay(browsers, 30)
	r.ingressSplits(100, harness.Path, "x-canary", "yes")
	r.shiftIngress("set-weight --weight 60 --keep-match --sticky")
	r.stay(browsers, 30)
	r.stay(make([]browser, 100), 60)
	r.ingressSplits(100, harness.Path, "x-canary", "yes")

	// The canary's browsers have a cookie for its pod, which serves for 3 s after it is told to stop.
	equal(t, "phase", r.step("abort").Phase, "aborted")
	r.await(func(ctx context.Context) error {
		back, _ := r.browse(browsers)
		equal(t, "the share of browsers on the pod that was rolled back", back, 0)
		return r.Drained()(ctx)
	})
	r.stay(browsers, 0)
	r.now(r.Clean(), r.Done("v1"), r.Matches(r.original), r.NoTrace())
	r.lostNothing(run)
}

func TestStickySessionsFitIstiosSchema(t *testing.T) {
	r := simulate(t, istioFixture(2, demoRoutes(istioPlain), demoPolicy(name)))
	r.step("stage --replicas 1 --weight 20 --sticky --keep-match --header x-canary=yes" + image("v2"))
	r.step("set-weight --weight 50 --sticky --keep-match")
	r.wroteNothing(r.step("set-weight --weight 50 --sticky --keep-match"))
	if status := r.step("status"); !strings.Contains(status.Stdout, "50% (sticky) or header x-canary=yes") {
		t.Errorf("status shows %s", status.Stdout)
	}
	r.step("abort --settle 0s")
	r.now(r.IstioRestored(harness.VirtualServices, vsDemo, demoRoutes(istioPlain)))
}

// loadOn sends 50 of a request each second until the test ends, for five minutes at most.
func (r *rig) loadOn(request load.Request) *load.Run {
	r.t.Helper()
	const rate, longest = 50, 5 * time.Minute
	run, err := load.Start(r.t.Context(), load.Config{Request: request, Rate: rate, MaxRequests: rate * int(longest.Seconds()), MaxDuration: longest})
	r.must(err)
	r.t.Cleanup(func() { run.Stop() })
	return run
}
