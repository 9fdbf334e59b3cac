package command

func importCommand() Command {
	return Command{
		Name: "import", Summary: "Print an Argo Rollout or a Flagger Canary as a plan",
		Description: "Writes the plan that run would follow to standard output, and a Deployment if the Rollout has its own template. " +
			"It names each difference with its line, and refuses a gate or a check that cannot be carried over. It needs no cluster.",
		Examples: []string{"import -f rollout.yaml -f analysis.yaml --only plan", "import -f canary.yaml"},
		Own: []Flag{
			planFlag(),
			{Name: "only", Value: "plan|deployment", Usage: "Print just this document.", Default: "both"},
		},
	}
}
