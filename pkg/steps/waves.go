package steps

// TargetResult is where one target of a plan with waves stands.
type TargetResult struct{}
