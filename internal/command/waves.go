package command

// WaveFlags returns the flags of run that only a plan with waves takes.
func WaveFlags() []Flag {
	return []Flag{
		skipFlag(),
		{Name: "target", Value: "NAME", Usage: "With waves: release only this target, if the earlier waves have passed."},
		{Name: "after-wave", Value: "NAME", Usage: "With waves: only confirm that this wave has passed, and wait for its bake time and approval."},
		{Name: "abort", Kind: Switch, Usage: "With waves: roll back the release wherever it is in progress and, if it has failed, do what onFail says."},
		{Name: "plan-text", Value: "YAML", Usage: "With waves: the plan itself, in place of --plan. A rendered pipeline carries its plan in this way."},
	}
}

func skipFlag() Flag {
	return Flag{Name: "skip", Kind: List, Value: "TARGET", Usage: "With waves: a target to leave alone, or several with commas between them."}
}
