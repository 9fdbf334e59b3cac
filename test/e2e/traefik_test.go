//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/canary-step/canary-step/test/harness"
	"github.com/canary-step/canary-step/test/load"
)

// behindTraefik has an IngressRoute with a rule for everything, one for the load, and one that admits nobody. The last
// outranks the first by 1.
func behindTraefik(t *testing.T) (r *rig, request func(string, ...string) load.Request, restored func()) {
	fixture := harness.NewFixture(1)
	fixture.Route = nil
	r = deploy(t, fixture)
	rule := func(path, more string) string {
		return fmt.Sprintf("{match: 'Host(`%s`) && PathPrefix(`%s`)', services: [{name: %s, port: 80}]%s}", r.Host, path, name, more)
	}
	guard, err := r.CreateTraefik(t.Context(), harness.Middlewares, "Middleware", "nobody", "{ipAllowList: {sourceRange: [192.0.2.1]}}")
	r.must(err)
	route, err := r.CreateTraefik(t.Context(), harness.IngressRoutes, "IngressRoute", name,
		"{routes: ["+rule("/", "")+", "+rule("/load", "")+", "+rule("/x", ", middlewares: [{name: nobody}]")+"]}")
	r.must(err)
	t.Cleanup(func() {
		r.must(route.Close(t.Context()))
		r.must(guard.Close(t.Context()))
	})
	request = func(path string, headers ...string) load.Request {
		request := r.Request(path, headers...)
		request.URL = harness.TraefikURL + path
		return request
	}
	var before, after struct{ Metadata, Spec map[string]any }
	r.must(route.Read(t.Context(), &before))
	r.must(r.SyncTraefik(t.Context()))
	return r, request, func() {
		r.must(route.Read(t.Context(), &after))
		if diff := cmp.Diff(before.Spec, after.Spec); diff != "" || strings.Contains(fmt.Sprint(after.Metadata), "canary-step") {
			t.Errorf("the IngressRoute has a trace in %v, or differs (-before +after):\n%s", after.Metadata, diff)
		}
	}
}

func TestIngressRouteIsRolledBack(t *testing.T) {
	r, request, restored := behindTraefik(t)
	run := r.loadOn(request("/load"))
	shift := func(line string) {
		r.step(line)
		r.must(r.SyncTraefik(t.Context()))
	}
	gets := func(percent float64, path string, headers ...string) {
		t.Helper()
		r.shares(request(path, headers...), map[string]float64{"v1": 100 - percent, "v2": percent})
	}

	const odd = "a`b\"c"
	shift("stage --route ingressroute/" + name + " --replicas 1 --any --header x-canary=" + odd + " --cookie beta --query-param v=2 --header-regex x-user=^u[0-9]+$" + image("v2"))
	gets(0, "/", "x-user", "guest")
	gets(100, "/", "x-canary", odd)
	gets(100, "/", "cookie", "a=b; beta=1")
	gets(100, "/?v=2")
	gets(100, "/", "x-user", "u1")
	reply, err := load.Send(t.Context(), request("/x?v=2"))
	r.must(err)
	equal(t, "a tester's status behind the middleware", reply.Status, http.StatusForbidden)

	shift("set-weight --weight 30 --keep-match")
	gets(30, "/")
	gets(100, "/?v=2")
	r.wroteNothing(r.step("set-weight --weight 30 --keep-match"))
	r.step(verifyIngress)
	r.says(r.fails(exitInvalid, "set-weight --weight 40 --sticky"), "TraefikService")

	equal(t, "phase", r.step("abort").Phase, "aborted")
	r.now(r.Done("v1"), r.Matches(r.original), r.NoTrace())
	gets(0, "/?v=2")
	restored()
	r.lostNothing(run)
}

func TestIngressRouteIsPromotedInSurgeStyle(t *testing.T) {
	r, request, restored := behindTraefik(t)
	run := r.loadOn(request("/load"))
	r.step("stage --route ingressroute/" + name + " --style surge --replicas 1 --weight 100" + image("v2"))
	r.sees(run, "v2")
	equal(t, "phase", r.step("finalize").Phase, "succeeded")
	r.now(r.Done("v2"), r.Unpinned(), r.NoTrace())
	restored()
	r.lostNothing(run)
}

// The lab's Traefik publishes no address, so the test writes one under its name.
func TestTerminatingPodsGetNoRequestsFromTraefiksNginxProvider(t *testing.T) {
	r := deploy(t, harness.NewFixture(1).Behind(harness.NginxIngress()))
	_, err := r.Kube.NetworkingV1().Ingresses(r.Namespace).Patch(t.Context(), name, types.MergePatchType,
		[]byte(`{"status":{"loadBalancer":{"ingress":[{"ip":"127.0.0.1"}]}}}`), metav1.PatchOptions{FieldManager: "traefik"}, "status")
	r.must(err)
	run := r.loadOn(r.Request(harness.Path))
	r.step("stage --style surge --replicas 1 --weight 100" + image("v2"))
	r.must(r.SyncIngress(t.Context()))
	r.sees(run, "v2")
	switched := run.Snapshot()
	equal(t, "phase", r.step("finalize").Phase, "succeeded")
	r.now(r.Done("v2"), r.Unpinned(), r.NoTrace())
	r.must(r.SyncIngress(t.Context()))
	equal(t, "answers from the old pod after the switch", r.lostNothing(run).Since(switched).Versions["v1"], 0)
}
