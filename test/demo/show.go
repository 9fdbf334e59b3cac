package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/canary-step/canary-step/test/harness"
	"github.com/canary-step/canary-step/test/load"
)

type demo struct {
	app     *harness.App
	traffic *load.Run
	out     *log.Logger
	driver  driver
}

// show runs a release with the live split on screen, and checks what came of it.
func (d demo) show(ctx context.Context, r release) error {
	d.out.Printf("\n# %s", r.title)
	before := d.traffic.Snapshot()
	var seen observed
	var splitErr error

	watching, stop := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	watchers.Go(func() { d.tick(watching, before) })
	if !r.bad { // A bad version may be cut off before its split can be measured.
		watchers.Go(func() { seen.splits, splitErr = d.measureSplits(watching, r) })
	}
	err := d.driver.release(ctx, r)
	stop()
	watchers.Wait()
	if err != nil {
		return err
	}

	app := d.app
	if err := harness.All(app.Done(r.ends), app.Running(r.ends, replicas, replicas), app.Clean(), app.NoTrace())(ctx); err != nil {
		return err
	}
	if splitErr != nil {
		return splitErr
	}
	if err := harness.Await(ctx, app.Drained()); err != nil {
		return err
	}
	if seen.after, err = d.sample(ctx); err != nil {
		return err
	}
	seen.during = d.traffic.Snapshot().Since(before)
	if err := seen.check(r); err != nil {
		return err
	}
	outcome := "Promoted"
	if r.bad {
		outcome = "Rolled back"
	}
	d.out.Printf("# %s: %s has all the traffic. %s.", outcome, r.ends, tally(seen.during))
	return nil
}

// tick prints each second's split, and the failures since the release began.
func (d demo) tick(ctx context.Context, before load.Report) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for began, last := time.Now(), before; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := d.traffic.Snapshot()
		second, sofar := now.Since(last), now.Since(before)
		last = now
		var shares []string
		for _, version := range slices.Sorted(maps.Keys(second.Versions)) {
			shares = append(shares, fmt.Sprintf("%s %3.0f%%", version, second.Share(version)))
		}
		d.out.Printf("  %3.0fs  %-16s  lost %d  app errors %d",
			time.Since(began).Seconds(), strings.Join(shares, "  "), sofar.Lost(), len(sofar.Failures)-sofar.Lost())
	}
}

// measureSplits finds the new version's share at each weight in turn, once the gateway serves that weight.
func (d demo) measureSplits(ctx context.Context, r release) (map[int]float64, error) {
	splits := map[int]float64{}
	for _, weight := range r.weights {
		weighted := d.app.Weight(int32(weight))
		var sample load.Report
		err := harness.AwaitWithin(ctx, 10*time.Minute, weighted)
		if err == nil {
			sample, err = d.sample(ctx)
		}
		if err == nil {
			err = weighted(ctx)
		}
		if err != nil {
			return splits, fmt.Errorf("measure the split at weight %d: %w", weight, err)
		}
		splits[weight] = sample.Share(r.version)
	}
	return splits, nil
}

// sample reports on a second's worth of requests under the routes as they are now.
func (d demo) sample(ctx context.Context) (load.Report, error) {
	if err := d.app.SyncGateway(ctx); err != nil {
		return load.Report{}, err
	}
	var sample load.Report
	start := d.traffic.Snapshot()
	err := harness.Await(ctx, func(context.Context) error {
		if sample = d.traffic.Snapshot().Since(start); sample.Requests < rate {
			return errors.New("too few requests have been answered")
		}
		return nil
	})
	return sample, err
}
