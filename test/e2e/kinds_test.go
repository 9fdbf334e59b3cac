//go:build e2e

package e2e

import (
	"flag"
	"testing"

	"github.com/canary-step/canary-step/test/harness"
)

// kind is one way of holding a workload.
type kind struct {
	harness.Kind
	name  string
	style string // flags for the first scale-batch
	// adds is true if new pods run beside the stable ones.
	adds bool
}

const surge = "--style surge"

func kinds() []kind {
	return []kind{
		{Kind: harness.Deployment(), name: "Deployment", adds: true},
		{Kind: harness.Deployment(), name: "SurgeDeployment", style: surge, adds: true},
		{Kind: harness.Deployment(), name: "PartitionDeployment", style: "--style partition"},
		{Kind: harness.StatefulSet(), name: "StatefulSet"},
		{Kind: harness.DaemonSet(), name: "DaemonSet"},
		{Kind: harness.CloneSet(), name: "CloneSet"},
		{Kind: harness.AdvancedStatefulSet(), name: "AdvancedStatefulSet"},
		{Kind: harness.AdvancedDaemonSet(), name: "AdvancedDaemonSet"},
		{Kind: harness.CollaSet(), name: "CollaSet"},
	}
}

func eachKind(t *testing.T, test func(*testing.T, kind)) {
	t.Parallel()
	for _, k := range kinds() {
		t.Run(k.name, func(t *testing.T) { test(t, k) })
	}
}

var allKinds = flag.Bool("all-kinds", true, "run promises 2 and 3 for every kind, and not only for a Deployment and a StatefulSet")

// eachKindUnderLoad is eachKind for the promises that send requests throughout. For every kind, they take a quarter of a whole run.
func eachKindUnderLoad(t *testing.T, test func(*testing.T, kind)) {
	t.Parallel()
	for _, k := range kinds() {
		if *allKinds || k.name == "Deployment" || k.name == "StatefulSet" {
			t.Run(k.name, func(t *testing.T) { test(t, k) })
		}
	}
}

func (k kind) deploy(t *testing.T, replicas int32) *rig {
	t.Helper()
	return deploy(t, k.Fixture(replicas))
}

// begin is the step that starts a release with one pod.
func (k kind) begin(release, version string) string {
	return "scale-batch --replicas 1 --release " + release + image(version) + " " + k.style
}

// half is the flag that gives that pod half of the traffic, where pods have any.
func (k kind) half() string {
	if k.Daemon {
		return ""
	}
	return " --weight 50"
}

// batch holds when n ready pods run the version and the rest are held back.
func (k kind) batch(app *harness.App, version string, n int) harness.Condition {
	if k.style == surge {
		return harness.All(app.Held(), app.Running(version, n, n), app.Gone(harness.Deployments, canaryName))
	}
	if k.adds {
		return harness.All(app.Held(), app.Canary(version, n))
	}
	return app.Replaced(version, n)
}

// watch puts the app under load, if its pods serve. It returns the checks that the load has reached a version, and
// that no request was lost.
func (k kind) watch(r *rig, rate int) (sees func(version string), lostNothing func()) {
	if k.Daemon {
		return func(string) {}, func() { r.await(r.Drained()) }
	}
	traffic := r.load(rate)
	return func(version string) { r.sees(traffic, version) }, func() { r.lostNothing(traffic) }
}
