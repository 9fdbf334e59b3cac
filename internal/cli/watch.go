package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/pkg/steps"
)

func flagNames(flags []command.Flag) (names []string) {
	for _, flag := range flags {
		names = append(names, flag.Name)
	}
	return names
}

// checksInput reads the flags of a watch or a bake that a plan gives. Variables stand in for them as they do for in.
func checksInput(in *input, flags plan.Args) *input {
	own := inputOf(withoutFiles(in, flags))
	own.command, own.Getenv, own.Stdin = in.command, variablesOf(in, command.WatchFlags()), strings.NewReader("")
	return own
}

// variablesOf hides every variable but those of the flags.
func variablesOf(in *input, flags []command.Flag) func(string) string {
	return func(name string) string {
		if slices.ContainsFunc(flags, func(flag command.Flag) bool { return flag.Env() == name }) {
			return in.Getenv(name)
		}
		return ""
	}
}

// readWatched reads the checks of a command that takes only these flags of verify.
func readWatched(in *input, flags []command.Flag) steps.Verification {
	own := *in // A watch is no part of the time that a step means to verify.
	own.Getenv = variablesOf(in, flags)
	v := readVerification(&own)
	in.err = own.err
	return v
}

// readOwnChecks reads --member for the workloads that have checks of their own. read returns nil for one that has none.
func readOwnChecks(in *input, read func(*input) *steps.Verification) (all map[string]steps.Verification) {
	for _, text := range in.list("member") {
		flags, err := plan.ParseMember(text)
		if err != nil {
			in.failf("%w", err)
			return nil
		}
		own := memberInput(in, withoutFiles(in, flags))
		if v := read(own); own.err != nil {
			in.failf("%s: %w", own.text("workload"), own.err)
		} else if v != nil {
			if all == nil {
				all = map[string]steps.Verification{}
			}
			all[own.text("workload")] = *v
		}
	}
	return all
}

// watchIsOn reads --watch. Its variable is that of status --watch, and means nothing here.
func watchIsOn(in *input) bool { return in.onCommandLine("watch") && in.on("watch") }

// readStageWatch reads --watch and --watch-with. verify is the stage's own verification, if it has one.
func readStageWatch(in *input, verify *steps.Verification) *steps.Watch {
	if watchIsOn(in) && in.text("pause") == "" {
		in.refuse("the stage has no --pause to watch", "watch")
	}
	watch := &steps.Watch{Own: readOwnChecks(in, func(own *input) *steps.Verification {
		if verify == nil || !watchIsOn(own) {
			return stageWatchChecks(own, nil)
		}
		return stageWatchChecks(own, new(readVerification(own)))
	})}
	if checks := stageWatchChecks(in, verify); checks != nil {
		watch.Verification = *checks
	} else if len(watch.Own) == 0 {
		return nil
	}
	return watch
}

func stageWatchChecks(in *input, verify *steps.Verification) *steps.Verification {
	switch text := in.text("watch-with"); {
	case text != "":
		flags, err := plan.ParseWatch(text)
		if err != nil {
			in.failf("%w", err)
		}
		own := checksInput(in, flags)
		checks := readVerification(own)
		if own.err != nil {
			in.failf("the watch: %w", own.err)
		}
		return &checks
	case !watchIsOn(in):
		return nil
	case verify == nil:
		return new(readWatched(in, command.VerifyFlags()))
	}
	checks := *verify
	checks.Checks = slices.Clone(checks.Checks)
	for i := range checks.Checks {
		checks.Checks[i].Job = "" // The verification has run it.
	}
	return &checks
}

// readWatch reads the checks of wait or finalize, which take these flags of verify.
func readWatch(in *input, flags []command.Flag) steps.Watch {
	return steps.Watch{Verification: readWatched(in, flags), Own: readOwnChecks(in, func(own *input) *steps.Verification {
		return new(readWatched(own, flags))
	})}
}

// readGateWatch reads the watch of wait. A variable implies none, since it may be meant for verify.
func readGateWatch(in *input) *steps.Watch {
	checks := append(flagNames(command.WatchFlags()), "member")
	if unsaid := !in.onCommandLine("watch") || in.text("watch") == ""; watchIsOn(in) || unsaid && slices.ContainsFunc(checks, in.onCommandLine) {
		return new(readWatch(in, command.WatchFlags()))
	}
	in.refuse("--watch is false", checks...)
	return nil
}

// readBake reads the bake of finalize. Its variable serves a whole pipeline, so it must not refuse another outcome.
func readBake(in *input) *steps.Bake {
	promotes := cmp.Or(steps.Outcome(in.text("outcome")), steps.Promote) == steps.Promote
	if !promotes && !in.onCommandLine("bake") || in.text("bake") == "" {
		in.refuse("there is no --bake", append(flagNames(command.BakeFlags()), "member")...)
		return nil
	}
	bake := &steps.Bake{For: in.span("bake"), Watch: readWatch(in, command.BakeFlags())}
	in.longestVerify = bake.For
	return bake
}

// readPlanBake reads a plan's bake as finalize would. With variables, those stand in for the flags of its checks.
func readPlanBake(in *input, file *plan.Plan, variables bool) *steps.Bake {
	own := checksInput(in, file.Bake.Args)
	if !variables {
		own.Getenv = variablesOf(in, nil)
	}
	bake := readBake(own)
	if own.err != nil {
		in.failf("the bake: %w", own.err)
	}
	return bake
}
