package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/steps"
)

// stageAction takes the stage's manifest from the attached command, if there is one.
func stageAction(in *input) action {
	stage := readStage(in)
	if len(stage.Members) > 0 {
		in.refuse("each --member names a workload of the release", "together")
		giveImages(in, stage.Members, false)
		stage.Images = nil
	}
	if len(in.attached) == 0 {
		shareBatch(&stage)
		return with(steps.RunStage, stage)
	}
	if flag := manifestFlag(in); flag != "" {
		in.failf("--%s and the command after -- replace each other\nKeep one.", flag)
	}
	return func(ctx context.Context, opts steps.Options) (_ steps.Result, err error) {
		if stage.Manifest, err = (userCommand{in, "the manifest", in.attached, opts}).objects(ctx); err != nil {
			return steps.Result{Release: opts.Release}, err
		}
		shareBatch(&stage)
		return steps.RunStage(ctx, opts, stage)
	}
}

// undoing follows abort with the attached command, if there is one. A missing program does not hold up the rollback.
func undoing(in *input, abort action) action {
	if len(in.attached) == 0 {
		return abort
	}
	return func(ctx context.Context, opts steps.Options) (steps.Result, error) {
		result, err := persist(ctx, opts, abort)
		if opts.DryRun || !endedIt(result, err) {
			fmt.Fprintf(in.log, "%s is not run, since this step did not end the release\n", in.attached[0])
			return result, err
		}
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(opts.Timeout, steps.DefaultTimeout))
		defer cancel()
		// Neither error is wrapped: no class may ask for a rerun, which would not run the command again.
		if failed := (userCommand{in, "onAbort", in.attached, opts}).run(ctx); failed != nil {
			return result, fault.Unexpected.Errorf("the release is rolled back, but its delivery is not: %v\nSee the output above, and take the delivery back yourself.", failed)
		}
		done := in.attached[0] + " has since taken the delivery back"
		if err != nil {
			return result, fault.Lost.Errorf("%s\n%s.", fault.Cause(err), "The command "+done)
		}
		result.Message = "the release is rolled back, and " + done
		return result, nil
	}
}

// persist repeats abort after a transient error, as an engine would. Only here is it known that an earlier attempt wrote.
func persist(ctx context.Context, opts steps.Options, abort action) (result steps.Result, err error) {
	const attempts = 3
	for range attempts {
		changed := result.Changed
		result, err = abort(ctx, opts)
		if result.Changed = result.Changed || changed; fault.Of(err) != fault.Temporary || ctx.Err() != nil {
			break
		}
	}
	return result, err
}

// endedIt reports whether this abort ended its run's release or hold, and no other run has the workload. In any other case
// the owner's rollback would take back another run's delivery, or go back twice.
func endedIt(result steps.Result, err error) bool {
	inUse := []record.Phase{record.Held, record.Progressing, record.Promoting, record.Aborting}
	return (err == nil || fault.Of(err) == fault.Lost) && result.Changed && !slices.Contains(inUse, record.Phase(result.Phase))
}

// copySelf writes the running program to path, and returns the exit code.
func copySelf(log io.Writer, path string) int {
	self, err := os.Executable()
	var program []byte
	if err == nil {
		program, err = os.ReadFile(self)
	}
	if err == nil {
		err = os.WriteFile(path, program, 0o755)
	}
	if err != nil {
		fmt.Fprintf(log, "error: copy the program: %v\n", err)
	}
	return steps.ExitCode(err)
}
