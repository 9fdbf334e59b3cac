package command

import "slices"

// WatchFlags returns the flags of verify that a watch takes too. A Job runs once, so nothing of it could go on.
func WatchFlags() []Flag { return without(longOnly(VerifyFlags()...), "job", "report") }

// BakeFlags returns those that a bake takes. The release has ended by then, so it has no traffic to cut and no gate to wait at.
func BakeFlags() []Flag {
	return without(WatchFlags(), "on-fail", "on-inconclusive", "inconclusive-timeout")
}

func without(flags []Flag, names ...string) []Flag {
	return slices.DeleteFunc(flags, func(flag Flag) bool { return slices.Contains(names, flag.Name) })
}

func stageWatchFlags() []Flag {
	return []Flag{
		{Name: "watch", Kind: Switch, Usage: "Go on with the checks through the pause. It has no variable."},
		{Name: "watch-with", Value: "JSON", Usage: `Watch the pause with other checks than the stage's, given by the names of their flags: {"load-path":"/items"}.`},
	}
}

func waitWatchFlags() []Flag {
	watch := Flag{Name: "watch", Kind: Switch, Usage: "Run checks throughout the wait, and act on a failure as verify does. Any check or schedule flag implies it. It has no variable."}
	return append([]Flag{watch, ownChecksFlag()}, WatchFlags()...)
}

func bakeFlags() []Flag {
	bake := Flag{Name: "bake", Value: "DURATION", Usage: "Run the checks for this long after the promotion, and undo it if one fails."}
	return append([]Flag{bake, ownChecksFlag()}, BakeFlags()...)
}

func ownChecksFlag() Flag {
	return Flag{Name: "member", Kind: List, Value: "JSON", Usage: `One of the release's several workloads, with checks of its own: {"workload":"deployment/api","load-path":"/items"}.`}
}
