package steps_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/canary-step/canary-step/test/memory"
)

func liveTraffic(t *testing.T, c *memory.Cluster, want string) {
	t.Helper()
	if got := c.Must(0, "status").Routes[0].Traffic; got != want || len(c.Outages()) > 0 {
		t.Fatalf("the route has %q, want %q; outages: %q", got, want, c.Outages())
	}
}

func twice(t *testing.T, c *memory.Cluster, line string) {
	t.Helper()
	c.Must(0, line)
	if writes := c.Must(0, line).Writes; len(writes) > 0 {
		t.Errorf("a second %s writes %v", line, writes)
	}
}

func TestAWeightKeepsTheMatchOnlyIfAsked(t *testing.T) {
	onEachApp(t, func(t *testing.T, c *memory.Cluster) {
		c.Must(0, start)
		c.Must(0, "match-headers --header a=b")
		twice(t, c, "set-weight --weight 20 --keep-match")
		liveTraffic(t, c, "20% or header a=b")
		twice(t, c, "stage --replicas 2 --weight 60 --keep-match")
		liveTraffic(t, c, "60% or header a=b")
		c.Must(0, "verify --duration 5s")
		c.Must(0, "freeze")
		c.Must(0, "set-weight --weight 50 --keep-match")
		liveTraffic(t, c, "50% or header a=b")
		c.Must(0, "unfreeze")
		c.Must(0, "set-weight --weight 50")
		liveTraffic(t, c, "50%")
		twice(t, c, "stage --replicas 2 --weight 55 --keep-match --header c=d")
		c.Must(0, "reject")
		if got := c.Traffic("v2"); strings.Contains(got, "match") {
			t.Errorf("a rejected canary has %s", got)
		}
		if c.Must(0, "abort"); len(c.Traces())+len(c.Outages()) > 0 {
			t.Errorf("traces: %q; outages: %q", c.Traces(), c.Outages())
		}
	})
}

func TestALowerWeightThatAddsCookiesWaitsForAFreeze(t *testing.T) {
	memory.Test(t, deployment, func(t *testing.T, c *memory.Cluster) {
		c.Must(0, start)
		c.Must(0, "freeze")
		step := background(t, c, "set-weight --weight 10 --sticky")
		liveTraffic(t, c, "30%")
		c.Must(0, "unfreeze")
		exits(t, 0, step)
		liveTraffic(t, c, "10% (sticky)")
	})
}

func TestOnlyALowerWeightLetsTheCanarysBrowsersGo(t *testing.T) {
	memory.Test(t, deployment, func(t *testing.T, c *memory.Cluster) {
		cookie := func(line string) string {
			twice(t, c, line)
			route := memory.Get[*gatewayv1.HTTPRoute](c, memory.Name)
			return regexp.MustCompile(`\w+-new`).FindString(route.Spec.Rules[0].BackendRefs[1].Filters[0].ResponseHeaderModifier.Add[0].Value)
		}
		first := cookie(start + " --sticky")
		if higher, lower := cookie("set-weight --weight 50 --sticky"), cookie("set-weight --weight 40 --sticky"); first == "" || higher != first || lower == first {
			t.Errorf("the canary's cookie is %q, %q at a higher weight and %q at a lower one", first, higher, lower)
		}
		c.Must(0, "verify --duration 5s")
		c.Must(0, "set-weight --weight 0 --sticky")
		canary(t, c, 1, "")
	})
}

func TestAStickyStageWithAMatchIsSafeToKill(t *testing.T) {
	const stage = "stage --release a --replicas 2 --weight 60 --sticky --keep-match --header a=b"
	for app, style := range map[memory.App]string{deployment: " --style surge", statefulSet: ""} {
		var writes int
		memory.Test(t, app, func(_ *testing.T, c *memory.Cluster) {
			c.Must(0, start+" --sticky"+style)
			writes = len(c.Must(0, stage).Accepted())
		})
		for _, end := range []string{"abort", "finalize"} {
			for n := 1; n <= writes; n++ {
				t.Run(fmt.Sprint(app, "/", end, "/", n), func(t *testing.T) {
					memory.Test(t, app, func(t *testing.T, c *memory.Cluster) {
						c.Must(0, start+" --sticky"+style)
						c.Start(stage, memory.Fault{At: memory.Nth(n), Do: memory.KillAfter}).Wait()
						if end == "finalize" {
							c.Must(0, stage)
							liveTraffic(t, c, "60% (sticky) or header a=b")
						}
						if c.Must(0, end); len(c.Traces())+len(c.Outages()) > 0 {
							t.Errorf("traces: %q; outages: %q", c.Traces(), c.Outages())
						}
					})
				})
			}
		}
	}
}

func TestStickyIsRefusedBeforeAnyWrite(t *testing.T) {
	for route, want := range map[memory.Route]string{memory.Ingress: "affinity: cookie", memory.NoRoute: "no route"} {
		memory.Test(t, memory.App{Route: route}, func(t *testing.T, c *memory.Cluster) {
			if result := c.Must(10, start+" --sticky"); len(result.Writes) > 0 || !strings.Contains(result.Message, want) {
				t.Errorf("%s: %s, after %v", route, result.Message, result.Writes)
			}
		})
	}
}
