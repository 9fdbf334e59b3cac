//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/canary-step/canary-step/test/harness"
)

func TestRunReleasesThreeWorkloadsTogether(t *testing.T) {
	r := deployShop(t)
	plan := r.shopPlan("style: surge\nsteps: [{weight: 50, verify: true}]")
	r.play(func(good bool) {
		process := r.start(harness.Command{Args: append(strings.Fields("run --output json"+plan), "--image", shopImage(good))})
		if result := r.exits(map[bool]int{true: 0, false: exitFailed}[good], process); !good {
			r.says(result, "^deployment/worker: the canary failed verification", "all 3 workloads are rolled back")
		}
	})
	r.promotedInOrder()
}
