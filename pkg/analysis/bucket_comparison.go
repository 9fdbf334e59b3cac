package analysis

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/stats"
)

// bucketComparison is a comparison whose counts come from a ledger, and not from a feed.
type bucketComparison struct {
	*comparison
	ledger *ledger
}

func newBucketComparison(source remote, spec Spec) (c bucketComparison, err error) {
	c.comparison = &comparison{name: spec.named("errors"), bad: "failed", warmUp: *cmp.Or(spec.WarmUp, new(stats.DefaultWarmUp))}
	if c.boundaries, err = newBoundaries(spec); err == nil {
		c.ledger, err = newLedger(source, spec)
	}
	return c, err
}

func (c bucketComparison) measure(ctx context.Context, s Subject) (Finding, error) {
	err := c.ledger.update(ctx, s)
	outage, unread := errors.AsType[metrics.TransientError](err)
	if err != nil && !unread {
		return Finding{}, err
	}
	gap := cmp.Or(fault.OneLine(string(outage)), c.ledger.gap(s))
	c.periods = c.ledger.periods(s.Since.Add(c.warmUp))
	pass, fail := c.boundaries.pass, c.boundaries.fail
	notes := []string{"the source's counts do not show how pods differ among themselves, so that is not allowed for"}
	if s.Incomparable != "" {
		pass, fail = c.boundaries.limit, c.boundaries.limit
		notes = []string{s.Incomparable + ", so the new pods are held to " + describe(pass) + " and not compared"}
	} else if s.Shared {
		notes = append(notes, "the traffic is shared, so the comparison holds only if connections reach the pods at random")
	}
	test := stats.Errors(pass, fail, c.boundaries.risk, c.tests)
	j := test.Judge(c.intervals(), c.ledger.noise(), 1)
	if gap == "" && min(j.Canary.Share(), j.Stable.Share()) >= nearlyAll {
		gap = "nearly every request counts as bad on both sides, so comparing them shows nothing: check --errors"
	}
	found := &Comparison{
		Canary: Counts(j.Canary), Stable: Counts(j.Stable), Against: min(j.Against, 1), For: min(j.For, 1),
		Blind: gap != "" && j.Against < 1, Notes: notes, Periods: c.periods,
	}
	verdict := Inconclusive
	switch {
	case j.Against >= 1 && j.WarmUp:
		verdict, found.Summary = Fail, "that is too much even for the warm-up"
	case j.Against >= 1:
		verdict, found.Summary = Fail, "that is beyond "+describe(fail)
	case found.Blind:
		return Finding{Check: c.name, Verdict: verdict, Detail: gap, Comparison: found}, nil
	case j.For >= 1 && c.covered() < s.Shortest && time.Now().Before(s.Until):
		found.Summary = "the data does not cover --min-duration yet"
	case j.For >= 1:
		verdict, found.Summary = Pass, "that is within "+describe(pass)
	default:
		found.Summary = shortOf(j, s, c.periods, "the weight")
		found.bound(test, j, false)
	}
	return Finding{Check: c.name, Verdict: verdict, Detail: countsOf(found, s, c.bad) + "; " + found.Summary, Comparison: found}, nil
}
