package harness

import (
	"context"
	"fmt"
	"time"
)

// Condition returns nil when it holds, and otherwise says what it found.
type Condition func(context.Context) error

// patience bounds every wait. It is reached only when something is wrong.
const patience = 90 * time.Second

// All holds when each of the conditions does.
func All(conditions ...Condition) Condition {
	return func(ctx context.Context) error {
		for _, condition := range conditions {
			if err := condition(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// Await polls until all the conditions hold. When it gives up, the error says what it last found.
func Await(ctx context.Context, conditions ...Condition) error {
	return AwaitWithin(ctx, patience, conditions...)
}

// AwaitWithin is Await for what may rightly take longer, such as a pipeline's next stage.
func AwaitWithin(ctx context.Context, limit time.Duration, conditions ...Condition) error {
	deadline := time.Now().Add(limit)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 300*time.Millisecond) {
		err := All(conditions...)(ctx)
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", limit, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

func expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}
