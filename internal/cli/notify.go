package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/notify"
	"github.com/canary-step/canary-step/pkg/steps"
)

// notifying applies --notify. A bad URL is refused where a release starts. Elsewhere it is a warning, since it must not
// keep one from being rolled back.
func notifying(in *input, act action) action {
	var receivers []notify.Receiver
	var warnings []string
	starts := slices.Contains([]string{"check", "hold", "scale-batch", "stage", "run"}, in.command.Name) && !in.on("rollback") && !in.on("abort")
	for i, text := range in.list("notify") {
		switch receiver, err := notify.Parse(fmt.Sprint("--notify number ", i+1), text); {
		case err == nil:
			receivers = append(receivers, receiver)
		case starts:
			in.failf("%w", err)
		default:
			warnings = append(warnings, fault.OneLine(err.Error()))
		}
	}
	if len(receivers)+len(warnings) == 0 {
		return act
	}
	return func(ctx context.Context, opts steps.Options) (steps.Result, error) {
		poster := notify.Start(ctx, receivers)
		opts.Notify = poster.Notify
		result, err := act(ctx, opts)
		result.Warnings = slices.Concat(result.Warnings, warnings, poster.Finish())
		return result, err
	}
}
