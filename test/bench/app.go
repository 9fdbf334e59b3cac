package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/canary-step/canary-step/test/harness"
)

const (
	replicas = 5
	settle   = 3 * time.Second // the default of --settle
)

func withApp(ctx context.Context, lab *harness.Lab, do func(*harness.App) error) error {
	return withFixture(ctx, lab, harness.NewFixture(replicas), do)
}

// withFixture gives a run a namespace of its own, and waits for its pods to go so that they do not slow the next run.
func withFixture(ctx context.Context, lab *harness.Lab, fixture harness.Fixture, do func(*harness.App) error) error {
	app, err := lab.Deploy(ctx, "bench", fixture)
	if err != nil {
		return err
	}
	if err := errors.Join(do(app), app.Close(ctx)); err != nil {
		return err
	}
	return harness.Await(ctx, app.Running("v1", 0, 0), app.Running("v2", 0, 0), app.Drained())
}

// toForty is the release up to its last weight.
func toForty() []string {
	return []string{
		"scale-batch --replicas 20% --image " + harness.Image("v2"),
		"set-weight --weight 20",
		"scale-batch --replicas 40%",
		"set-weight --weight 40",
	}
}

func command(app *harness.App, line string) harness.Command {
	words := strings.Fields(line)
	return app.Step(words[0], words[1:]...)
}

func succeed(ctx context.Context, app *harness.App, cmd harness.Command) (harness.Result, error) {
	result, err := app.Run(ctx, cmd)
	if err == nil && result.Exit != 0 {
		err = errors.New(result.String())
	}
	return result, err
}

// advance runs steps that each have something to do, and says how long each took.
func advance(ctx context.Context, app *harness.App, lines ...string) ([]time.Duration, error) {
	var took []time.Duration
	for _, line := range lines {
		result, err := succeed(ctx, app, command(app, line))
		if err != nil {
			return nil, err
		}
		if !result.Changed {
			return nil, fmt.Errorf("the step changed nothing: %s", result)
		}
		took = append(took, result.Took.Round(time.Millisecond))
	}
	return took, nil
}
