package steps_test

import (
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/canary-step/canary-step/deploy"
	"github.com/canary-step/canary-step/test/memory"
)

// The cluster in memory has no way to a pod, so a load check there never has data.
const undecided = "verify --release a --load-path / --load-rate 1 --duration 10s --on-inconclusive approve"

func awaitedGate(t *testing.T, c *memory.Cluster) string {
	t.Helper()
	gate := c.Must(0, "status").Gate
	if !strings.HasPrefix(gate, "inconclusive-") {
		t.Fatalf("the release waits at gate %q", gate)
	}
	return gate
}

func TestAnInconclusiveVerificationWaitsForApproval(t *testing.T) {
	memory.Test(t, deployment, func(t *testing.T, c *memory.Cluster) {
		c.Must(0, start)
		c.Must(12, strings.TrimSuffix(undecided, "approve")+"stop")
		first := background(t, c, undecided)
		gate := awaitedGate(t, c)
		first.Kill()

		again := background(t, c, undecided)
		c.Must(0, "approve --gate "+gate)
		result := exits(t, 0, again)
		says(t, result.Verdict+" "+result.Message, "inconclusive verification was inconclusive", "was approved by")
		if rerun := c.Must(0, undecided); len(result.Writes) > 0 || len(rerun.Writes) > 0 || rerun.Took > time.Second {
			t.Errorf("the retry wrote %v, and the one after the approval %v in %s", result.Writes, rerun.Writes, rerun.Took)
		}

		// The approval is for those checks, at that weight.
		other := background(t, c, undecided+" --load-path /more")
		c.Must(0, "approve --gate "+gate)
		c.Must(0, "approve --gate "+awaitedGate(t, c))
		exits(t, 0, other)
		c.Must(0, "set-weight --release a --weight 33")
		later := background(t, c, undecided)
		c.Must(0, "reject")
		exits(t, 11, later)
		c.Must(11, undecided)
		canary(t, c, 1, "")
	})
}

func TestAnUnansweredVerificationIsRefusedInItsFirstTime(t *testing.T) {
	memory.Test(t, deployment, func(t *testing.T, c *memory.Cluster) {
		c.Must(0, start)
		first := background(t, c, undecided+" --inconclusive-timeout 20m")
		time.Sleep(15 * time.Minute)
		first.Kill()
		result := c.Must(11, undecided+" --inconclusive-timeout 20m")
		if says(t, result.Message, "not approved within 20m"); result.Took > 6*time.Minute {
			t.Errorf("the retry waited for %s", result.Took)
		}
		canary(t, c, 1, "")
	})
}

func TestNobodyIsAskedAfterAFailure(t *testing.T) {
	memory.Test(t, deployment, func(t *testing.T, c *memory.Cluster) {
		c.Must(0, start)
		failing := background(t, c, "verify --release a --duration 1m --on-fail keep --on-inconclusive approve")
		c.Crash("v2")
		exits(t, 11, failing)
		if result := c.Run(undecided); result.Exit != 11 && result.Exit != 12 || result.Gate != "" || result.Took > time.Minute {
			t.Errorf("other checks then gave exit %d after %s: %s", result.Exit, result.Took, result.Message)
		}
	})
}

func TestALoadNeedsItsPermission(t *testing.T) {
	memory.Test(t, deployment, func(t *testing.T, c *memory.Cluster) {
		c.Must(0, start)
		role, err := memory.Rules(deploy.Role)
		if err != nil {
			t.Fatal(err)
		}
		var rest []rbacv1.PolicyRule
		for _, rule := range role {
			if rule.Resources[0] != "pods/proxy" {
				rest = append(rest, rule)
			}
		}
		c.SetRole(rest)
		c.Must(0, "verify --duration 1s")
		says(t, c.Must(10, undecided).Message, "get pods/proxy")
	})
}
