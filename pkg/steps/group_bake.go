package steps

import (
	"context"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
)

// bakeAll bakes the workloads side by side. If one fails, it undoes them all, the last first.
func bakeAll(ctx context.Context, g *group, bake *Bake, keep bool) error {
	if bake == nil {
		return nil
	}
	failure := untilFailure(ctx, g, g.where(anyMember), func(ctx context.Context, _ int, opts Options) (Result, error) {
		return run(ctx, opts, step{reason: "Baked", do: func(ctx context.Context, loop *reconcile.Loop, result *Result) (string, error) {
			return judgeBake(ctx, loop, opts, bake, result)
		}})
	})
	if failure == nil || keep || ctx.Err() != nil || g.read(ctx) != nil {
		return failure
	}
	i := failedBake(g)
	if i < 0 {
		return failure
	}
	cause := g.Workloads[i] + ": " + fault.Cause(errBakeFailed(g.members[i].Record.Past(g.ID).Bake.Message))
	left := undoBakes(ctx, g, i, func(ctx context.Context, loop *reconcile.Loop, promotion string) (string, error) {
		return undoBaked(ctx, loop, g.ID, promotion)
	})
	if left != nil {
		return fault.Failed.Errorf("%s\nIt is not undone everywhere: %s", cause, left.Error())
	}
	return fault.Failed.Errorf("%s\nThe promotion is undone on all the workloads.", cause)
}

// failedBake returns the place of a workload that has failed its bake, or -1.
func failedBake(g *group) int {
	return slices.IndexFunc(g.members, func(m release.Member) bool { return m.Record.Past(g.ID).Bake.Failed() })
}

// undoBakes calls undo for each promotion that goes back with the one that has failed its bake, the last first.
func undoBakes(ctx context.Context, g *group, failed int, undo func(ctx context.Context, loop *reconcile.Loop, promotion string) (string, error)) (left error) {
	for i, m := range slices.Backward(g.members) {
		entry, promotion := m.Record.Past(g.ID), release.BakedPromotion(g.members[failed].Record, g.ID)
		if last := m.Record.Promotion; entry.Bake != nil {
			promotion = entry.Bake.Promotion
		} else if (last == nil || !record.SameID(last.Release, promotion)) && release.Undoing(m.Record, promotion) == nil {
			continue // Any other has passed its bake under the id that promoted them both.
		}
		left = reconcile.Joined(left, g.one(ctx, i, func(ctx context.Context, _ int, opts Options) (Result, error) {
			return run(ctx, opts, step{reason: "Undone", do: func(ctx context.Context, loop *reconcile.Loop, result *Result) (string, error) {
				result.Verdict = entry.Verdict
				return undo(ctx, loop, promotion)
			}})
		}))
	}
	return left
}

// abortBakes is abortBaked for a group.
func abortBakes(ctx context.Context, g *group, force bool) error {
	failed := failedBake(g)
	if failed < 0 {
		return nil
	}
	return undoBakes(ctx, g, failed, func(ctx context.Context, loop *reconcile.Loop, promotion string) (string, error) {
		snap, err := loop.Snapshot(ctx)
		if err != nil || !owesBakeUndo(snap, g.ID, promotion) {
			return "nothing is left to undo", err
		}
		loop.Force = force
		return undoBaked(ctx, loop, g.ID, promotion)
	})
}

// noteBakes is noteBake for each workload that has yet to be promoted.
func noteBakes(ctx context.Context, g *group, bake *Bake, tried bool) error {
	if bake == nil {
		return nil
	}
	return g.each(ctx, g.where(inProgress), func(ctx context.Context, _ int, opts Options) (Result, error) {
		return run(ctx, opts, step{reason: "Prepared", do: func(ctx context.Context, loop *reconcile.Loop, _ *Result) (string, error) {
			return "a bake follows its promotion", noteBake(ctx, loop, opts, bake, tried)
		}})
	})
}

// promoteAndBakeAll is promoteAll with the bake, which begins once every workload is promoted.
func promoteAndBakeAll(end End) wholeStep {
	bake := end.Bake
	if end.Bake = nil; bake == nil {
		return promoteAll(end)
	}
	return func(ctx context.Context, g *group) (string, error) {
		if g.members.InProgress() || g.opts.Release != "" || !g.members.Has(release.Promoted) {
			if err := noteBakes(ctx, g, bake, false); err != nil {
				return "", err
			} else if _, err := promoteAll(end)(ctx, g); err != nil {
				return "", err
			}
		}
		return "", bakeAll(ctx, g, bake, false)
	}
}

// halfUndone reports whether the undo after a failed bake has begun, and has yet to reach every workload.
func halfUndone(g *group) bool {
	return failedBake(g) >= 0 &&
		slices.ContainsFunc(g.members, func(m release.Member) bool { return record.SameID(m.Record.Undone, g.ID) }) &&
		slices.ContainsFunc(g.members, func(m release.Member) bool { return m.Undoable(g.ID) && release.OwnsUndo(m.Record, g.ID) })
}
