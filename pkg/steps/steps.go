// Package steps holds the steps of a release. Each takes options and returns a Result, also when it fails. Each is
// safe to repeat, to kill, and to run beside any other. This is the only package that knows the order of writes.
//
// A release is ScaleBatch, then any of SetWeight, MatchHeaders, Mirror, Verify, Wait and further batches, and then
// Finalize. Run does all of that from a Plan. ExitCode sorts the error of any step.
package steps

import "github.com/canary-step/canary-step/internal/fault"

// ExitCode returns the documented exit code for an error from a step.
func ExitCode(err error) int { return int(fault.Of(err)) }
