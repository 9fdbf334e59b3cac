package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/canary-step/canary-step/test/harness"
	"github.com/canary-step/canary-step/test/load"
)

const (
	raceRate = 100
	lapLimit = 3 * time.Minute // reached only when something is wrong
)

// A lap is one release by one side.
type lap struct {
	took    time.Duration
	lastOld time.Duration // until the last answer from the old version
	starts  int           // pods created, of either version
	traffic load.Report
}

func runLap(ctx context.Context, lab *harness.Lab, s side, verbose bool) (result lap, err error) {
	err = withFixture(ctx, lab, s.fixture, func(app *harness.App) error {
		err := s.prepare(ctx, app)
		if err == nil {
			err = harness.Await(ctx, app.Running("v1", replicas, replicas), app.SyncIngress, app.Serving())
		}
		if err == nil {
			result, err = timeLap(ctx, app, s, verbose)
		}
		return errors.Join(err, s.remove(context.WithoutCancel(ctx), app))
	})
	return result, err
}

// timeLap stops the clock once the side's command has ended and the pods are all new.
// The load goes on until the old pods are gone.
func timeLap(ctx context.Context, app *harness.App, s side, verbose bool) (lap, error) {
	ctx, cancel := context.WithTimeout(ctx, lapLimit)
	defer cancel()
	var events timeline
	if verbose {
		defer func() { log.Print(events.String()) }()
		if err := events.watchWrites(ctx, app); err != nil {
			return lap{}, err
		}
	}
	pods, err := watchPods(ctx, app, &events)
	if err != nil {
		return lap{}, err
	}
	traffic, err := app.Load(ctx, raceRate)
	if err != nil {
		return lap{}, err
	}
	defer traffic.Stop()
	lastOld := watchOldAnswers(ctx, traffic)

	start := events.add("start: " + s.name)
	if err := s.release(ctx, app, &events); err != nil {
		return lap{}, err
	}
	returned := events.add("the command has ended")
	if err := pods.awaitReplaced(); err != nil {
		return lap{}, err
	}
	if err := harness.Await(ctx, app.Drained(), s.finished(app), app.Running("v2", replicas, replicas), app.SyncIngress); err != nil {
		return lap{}, err
	}
	report, answered := traffic.Stop(), lastOld()
	events.addAt(answered, "the last answer from v1")
	replaced, starts, err := pods.stop()
	if err != nil {
		return lap{}, err
	}
	if report.Versions["v1"] == 0 || report.Versions["v2"] == 0 {
		return lap{}, fmt.Errorf("want answers from both versions, got %v", report)
	}
	end := slices.MaxFunc([]time.Time{returned, replaced}, time.Time.Compare)
	events.addAt(end, "end")
	return lap{took: end.Sub(start), lastOld: answered.Sub(start), starts: starts, traffic: report}, nil
}

// watchOldAnswers returns a function that stops it and says when v1 last answered, to within the gap between two requests.
func watchOldAnswers(ctx context.Context, traffic *load.Run) func() time.Time {
	ctx, stop := context.WithCancel(ctx)
	var last time.Time
	var group sync.WaitGroup
	group.Go(func() {
		ticks, seen := time.Tick(time.Second/raceRate), 0
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if answers := traffic.Snapshot().Versions["v1"]; answers > seen {
				last, seen = time.Now(), answers
			}
		}
	})
	return func() time.Time {
		stop()
		group.Wait()
		return last
	}
}
