package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/internal/rollout"
	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/workload"
)

// group takes the ordinary steps on the workloads of one release, and gathers their results. It keeps no state of its
// own: every decision comes from their records.
type group struct {
	release.Group
	// opts are those that the step was given. They name one of the workloads.
	opts Options
	// members is what the records said when they were last read.
	members release.Members

	mu      sync.Mutex // It guards results.
	results []Result
}

// memberStep is a step for the workload at a place in the group.
type memberStep func(ctx context.Context, i int, opts Options) (Result, error)

// wholeStep is a step for a whole group. It returns the result's message.
type wholeStep func(context.Context, *group) (string, error)

// errAlone is returned by a wholeStep that has done nothing, and leaves the step to the workload that was named.
var errAlone = errors.New("the step is for one workload")

func newGroup(opts Options, of release.Group) *group {
	if opts.Log != nil {
		opts.Log = &sharedLog{to: opts.Log}
	}
	return &group{Group: of, opts: opts, results: make([]Result, len(of.Workloads))}
}

// findGroup returns the release of several workloads that a step is for, or nil. The step's first snapshot would read
// the record anyway.
func findGroup(ctx context.Context, loop *reconcile.Loop, opts Options, st step) (*group, error) {
	rec, err := rollout.ReadRecord(ctx, loop.View, loop.Ref)
	if err != nil {
		return nil, err
	}
	of := release.GroupOf(rec, opts.Release)
	if st.undoes {
		of = release.GroupToUndo(rec, opts.Release)
	}
	if len(of.Workloads) == 0 && st.seeks && release.MayHaveLost(rec, opts.Release) {
		of = rollout.SeekGroup(ctx, loop)
	}
	if len(of.Workloads) == 0 {
		return nil, nil
	}
	opts.Namespace, opts.Workload = loop.Ref.Namespace, loop.Ref.ID()
	return newGroup(opts, of), nil
}

// runWhole runs a step for the release that a workload is part of.
func runWhole(ctx context.Context, g *group, ref workload.Ref, st step) (Result, error) {
	if err := g.read(ctx); err != nil {
		return refuse(g.opts, err)
	}
	message, err := st.whole(ctx, g)
	if errors.Is(err, errAlone) {
		g.opts.alone = true
		return runOn(ctx, g.opts, ref, st)
	}
	return g.conclude(message, err)
}

// read reads the records again.
func (g *group) read(ctx context.Context) error {
	return g.looking(ctx, g.Workloads[0], func(ctx context.Context, loop *reconcile.Loop) (err error) {
		g.members, err = rollout.ReadMembers(ctx, loop.View, g.opts.Namespace, g.Group)
		return err
	})
}

// looking gives look a fresh view, and the patience of a step.
func (g *group) looking(ctx context.Context, id string, look func(context.Context, *reconcile.Loop) error) error {
	opts := g.opts
	opts.Release, opts.Log = g.ID, nil
	ref, err := workload.Parse(opts.Namespace, id)
	if err != nil {
		return err
	}
	view, err := opts.open(ctx)
	if err != nil {
		return err
	}
	defer view.Reset()
	loop := opts.loop(view, ref)
	return loop.Timed(ctx, func(ctx context.Context) error { return look(ctx, loop) })
}

// named is the place of the workload that the step was given.
func (g *group) named() int { return max(slices.Index(g.Workloads, g.opts.Workload), 0) }

// where lists the places of the members for which something holds.
func (g *group) where(holds func(release.Member) bool) (places []int) {
	for i, m := range g.members {
		if holds(m) {
			places = append(places, i)
		}
	}
	return places
}

func anyMember(release.Member) bool { return true }

func inProgress(m release.Member) bool { return m.Release != nil }

func standing(standings ...release.Standing) func(release.Member) bool {
	return func(m release.Member) bool { return slices.Contains(standings, m.Standing) }
}

// one takes a step on one workload.
func (g *group) one(ctx context.Context, i int, do memberStep) error {
	opts := g.opts
	if i != g.named() {
		opts.Services, opts.Routes = nil, nil
	}
	opts.Workload, opts.Release, opts.alone = g.Workloads[i], g.ID, true
	if opts.Log != nil {
		opts.Log = editedLog{opts.Log, func(line string) string { return g.Workloads[i] + ": " + line }}
	}
	result, err := do(ctx, i, opts)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.results[i] = after(g.results[i], result); err != nil {
		return fmt.Errorf("%s: %w", opts.Workload, err)
	}
	return nil
}

// inOrder takes a step on one workload after the other, up to the first error.
func (g *group) inOrder(ctx context.Context, places []int, do memberStep) error {
	for _, i := range places {
		if err := g.one(ctx, i, do); err != nil {
			return err
		}
	}
	return nil
}

// each takes a step on the workloads side by side, whatever becomes of any, and returns all their errors.
func (g *group) each(ctx context.Context, places []int, do memberStep) (err error) {
	errs := make([]error, len(g.Workloads))
	var running sync.WaitGroup
	for _, i := range places {
		running.Go(func() { errs[i] = g.one(ctx, i, do) })
	}
	running.Wait()
	for _, failure := range errs {
		err = reconcile.Joined(err, failure)
	}
	return err
}

// abreast is each for a step forward. It returns the error that came first, or that of a failed check, and ends the
// other steps. A failed check stops those through their records instead, so that they see their traffic off.
func (g *group) abreast(ctx context.Context, places []int, do memberStep) (cause error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var running sync.WaitGroup
	judged := false
	for _, i := range places {
		running.Go(func() {
			err := g.one(ctx, i, do)
			if err == nil {
				return
			}
			g.mu.Lock()
			defer g.mu.Unlock()
			if failed := g.results[i].Verdict == string(analysis.Fail); cause == nil || failed && !judged {
				cause, judged = err, failed
			}
			if fault.Of(err) != fault.Failed {
				cancel()
			}
		})
	}
	running.Wait()
	return cause
}

// attending keeps the leases of all the workloads while do is at work on some of them.
func (g *group) attending(ctx context.Context, do func() error) error {
	ctx, stop := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop()
	for _, m := range g.members {
		if m.Release != nil && cmp.Or(m.Release.TTL, g.opts.TTL) > 0 && !g.opts.DryRun {
			renewing.Go(func() {
				_ = g.looking(ctx, m.Record.Workload, func(ctx context.Context, loop *reconcile.Loop) error { // The records were just read with these options.
					rollout.Attend(ctx, loop)
					return nil
				})
			})
		}
	}
	return do()
}

func (g *group) logf(format string, args ...any) {
	(&reconcile.Notes{Log: g.opts.Log}).Logf(format, args...)
}
