//go:build e2e

package e2e

import (
	"time"

	"github.com/canary-step/canary-step/test/harness"
)

// chaosStep is a step, the state that it starts from, and the end that it must reach. See chaosRig.line for the
// words in braces.
type chaosStep struct {
	name   string
	before func(*chaosRig)
	line   string
	exit   int
	ends   func(*chaosRig)
	// rivals run, one in each case, while a write is held.
	rivals []string
	// delivered is true if the new template comes through a hold, which then outlasts an abort.
	delivered bool
}

const (
	chaosStart   = "scale-batch --release a --replicas 1 {start} --image {new}"
	chaosLive    = chaosStart + " {half}"
	chaosNewer   = "scale-batch --release b --supersede --replicas 1 {start} --image {newer} {half}"
	chaosAdopter = "scale-batch --release b --supersede --replicas 1 {start} --image {new}"
	chaosGate    = "wait --release a --for approval"
	chaosLook    = " --duration 100ms --interval 100ms"
)

func chaosSteps(k kind, p chaosProvider) []chaosStep {
	after := func(lines ...string) func(*chaosRig) {
		return func(c *chaosRig) {
			for _, line := range lines {
				c.run(0, line)
			}
		}
	}
	live := after(chaosLive)
	has := func(pods int, traffic string) func(*chaosRig) {
		return func(c *chaosRig) { c.inRelease(c.old, c.new, pods, traffic) }
	}
	unmoved := has(1, "50%")
	rolledBack := func(c *chaosRig) { c.atRest(c.old) }
	promoted := func(c *chaosRig) { c.atRest(c.new) }
	atGate := func(c *chaosRig) {
		live(c)
		c.finish(-1, c.launch(chaosGate, &harness.Fault{At: harness.Nth(1), Do: harness.KillAfter}))
	}
	frozen := func(want bool) func(*chaosRig) {
		return func(c *chaosRig) { equal(c.t, "frozen", c.inProgress().Frozen != "", want); unmoved(c) }
	}
	holds := func(id string) func(*chaosRig) {
		return func(c *chaosRig) {
			c.deliver(c.new)
			c.run(0, "scale-batch --release "+id+" --replicas 1 {start} --expect-image {new}")
			c.inRelease(c.old, c.new, 1, "")
			c.delivered = true
		}
	}
	cut := has(1, "")
	if k.Daemon {
		cut = rolledBack // No route can take their work away.
	}
	rejected := func(c *chaosRig) {
		cut(c)
		c.run(exitFailed, chaosGate)
		cut(c)
	}

	enders, all, newer := []string{thenAbort, thenNewer}, []string{thenAbort, thenNewer, thenAdopt}, []string{thenNewer}
	steps := []chaosStep{
		{name: "hold", before: after(), line: "hold --release a", rivals: enders, ends: holds("a")},
		{name: "hold-over", before: live, line: "hold --release b --supersede", ends: holds("b")},
		{name: "first-batch", before: after(), line: chaosLive, rivals: all, ends: unmoved},
		{
			name: "held-batch", before: func(c *chaosRig) { c.run(0, "hold --release a"); c.deliver(c.new) }, delivered: true,
			line: "scale-batch --release a --replicas 1 {start} --expect-image {new}", ends: has(1, ""),
		},
		{name: "later-batch", before: live, line: "scale-batch --release a --replicas 2", rivals: all, ends: has(2, "50%")},
		{name: "verify", before: live, line: "verify --release a" + chaosLook, rivals: enders, ends: unmoved},
		{
			name: "failing-verify", before: live, exit: exitFailed, rivals: enders, ends: cut,
			line: "verify --release a --duration 30s --interval 100ms --query vector(1) --max 0 --prometheus " + harness.PrometheusURL,
		},
		{name: "stage", before: after(), line: "stage --release a --replicas 1 {start} --image {new} {half} --pause 1ms" + chaosLook, rivals: enders, ends: unmoved},
		{name: "run", before: after(), line: "run --release a --image {new} {plan}", ends: promoted},
		{name: "wait", before: live, line: "wait --release a --for 1ms", rivals: enders, ends: unmoved},
		{name: "approve", before: atGate, line: "approve", ends: func(c *chaosRig) { c.run(0, chaosGate); unmoved(c) }},
		{name: "reject", before: atGate, line: "reject", ends: rejected},
		{name: "freeze", before: live, line: "freeze", ends: frozen(true)},
		{name: "unfreeze", before: after(chaosLive, "freeze"), line: "unfreeze", ends: frozen(false)},
		{name: "promote", before: live, line: "finalize --release a", rivals: enders, ends: promoted},
		{name: "rollback", before: after(chaosStart), line: "finalize --release a --outcome rollback", ends: rolledBack},
		{name: "hand-back", before: live, line: "finalize --release a --outcome hand-back", ends: func(c *chaosRig) { c.await(c.Done(c.new)); promoted(c) }},
		{name: "abort", before: live, line: "abort --release a", rivals: newer, ends: rolledBack},
		{name: "undo", before: after(chaosStart, "finalize"), line: "undo", ends: rolledBack},
		{name: "supersede", before: live, line: chaosNewer, ends: func(c *chaosRig) { c.inRelease(c.old, c.newer, 1, "50%") }},
		{name: "adopt", before: live, line: chaosAdopter, ends: unmoved},
		{name: "sweep", line: "sweep", rivals: newer, ends: rolledBack, before: func(c *chaosRig) {
			c.run(0, chaosLive+" --ttl 1s")
			time.Sleep(time.Until(c.inProgress().Expires))
		}},
	}
	if !k.adds {
		steps = append(steps, chaosStep{
			name: "batch-back", before: after(chaosStart + " --traffic share"), line: "scale-batch --release a --rollback --replicas 100%",
			ends: func(c *chaosRig) { c.now(c.Running(c.old, c.replicas, c.replicas), c.Running(c.new, 0, 0)) },
		})
	}
	if k.Daemon {
		return steps
	}
	mirror := chaosStep{name: "mirror", before: after(chaosStart), line: "mirror --release a --percent 10", rivals: all, ends: has(1, "mirror")}
	if p.mirrors {
		steps = append(steps, mirror)
	}
	return append(steps,
		chaosStep{name: "set-weight", before: after(chaosStart), line: "set-weight --release a --weight 30", rivals: all, ends: has(1, "30%")},
		chaosStep{name: "share", before: live, line: "scale-batch --release a --replicas 1 --traffic share", rivals: enders, ends: has(1, "100%")},
		chaosStep{name: "match-headers", before: live, line: "match-headers --release a --header x-canary=yes", rivals: all, ends: has(1, "match")},
	)
}
