package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/analysis"
)

// asks reports whether a person may decide what the checks could not. Nobody is asked to overrule a failure, such as one
// of other checks under --on-fail keep.
func (v verifier) asks(rel *record.Release) bool {
	return v.OnInconclusive == AskApproval && !rel.HasFailure()
}

// askApproval waits at the gate of an inconclusive verdict. The verdict stays as it is, whatever the answer.
func (v verifier) askApproval(ctx context.Context, loop *reconcile.Loop, result *Result, verdict record.Verdict) (string, error) {
	result.Verdict = string(analysis.Inconclusive)
	inconclusive := "verification was inconclusive"
	if found, _, _ := strings.Cut(verdict.Message, "\n"); found != "" {
		inconclusive += ": " + found
	}
	loop.Logf("%s", inconclusive)
	q := question{text: fault.Sentence(inconclusive) + " Go on?", opts: v.opts}
	if len(loop.Last.Release.Together) == 0 { // Several workloads would ask at one terminal at once.
		q.ask = v.ask
	}
	approved, err := q.await(ctx, loop, Gate{Approval: true, Name: verdict.GateName()}, cmp.Or(v.InconclusiveTimeout, DefaultInconclusiveTimeout))
	return inconclusive + "; " + approved, err
}

// gateHolder returns the place of the workload whose record has the gate that an answer is for, or -1. An inconclusive
// verification waits on its own workload, and every other gate on one for them all.
func gateHolder(g *group, answer Answer) int {
	rel := g.members[g.named()].Release
	if rel != nil && (answer.Gate == "" && rel.AwaitedGate() != nil || slices.ContainsFunc(rel.Gates, func(gate record.Gate) bool { return gate.Name == answer.Gate })) {
		return g.named()
	}
	return g.members.Gatekeeper()
}
