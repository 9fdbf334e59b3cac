// Package report explains a verification to people and to CI servers, as Markdown, JUnit or an HTML page.
package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/steps"
)

// Report is how a step that verifies has ended.
type Report struct {
	steps.Result
	ExitCode int
}

// ending is a report's headline. They are ordered from the least alarming to the most.
type ending int

const (
	skipped ending = iota
	passed
	approved
	unfinished
	inconclusive
	failed
)

func (e ending) String() string {
	return [...]string{"Skipped", "Passed", "Inconclusive, and approved", "Not finished", "Inconclusive", "Failed"}[e]
}

func (e ending) verdict() analysis.Verdict {
	return [...]analysis.Verdict{analysis.Skipped, analysis.Pass, analysis.Inconclusive, analysis.Inconclusive, analysis.Inconclusive, analysis.Fail}[e]
}

// ending goes by the exit code, because the result's verdict may be that of an earlier verification.
func (r Report) ending() ending {
	switch code := fault.Class(r.ExitCode); {
	case code == fault.Failed:
		return failed
	case code == fault.Inconclusive:
		return inconclusive
	case code != fault.None:
		return unfinished
	case r.Verdict == string(analysis.Pass):
		return passed
	case r.Verdict == string(analysis.Inconclusive) && (len(r.Looks) > 0 || strings.Contains(r.Message, "verification was inconclusive")):
		return approved
	}
	return skipped
}

// symbol tells verdicts apart without colour.
func symbol(v analysis.Verdict) string {
	switch v {
	case analysis.Pass:
		return "✓"
	case analysis.Fail:
		return "✗"
	case analysis.Inconclusive:
		return "?"
	default:
		return "–"
	}
}

func (r Report) subject() string {
	if r.Workload == "" {
		return "canary-step"
	}
	return r.Workload + " in " + r.Namespace
}

// facts are names and values that describe the release once the step is over.
func (r Report) facts() [][2]string {
	facts := [][2]string{{"Release", r.Release}, {"Phase", r.Phase}, {"Stable revision", r.StableRevision}, {"New revision", r.CanaryRevision}}
	if r.Step > 0 {
		facts = append(facts, [2]string{"New pods ready", fmt.Sprintf("%d of %d", r.CanaryReady, r.CanaryPods)}, [2]string{"Weight", fmt.Sprintf("%d%%", r.Weight)})
	}
	facts = append(facts, [2]string{"Exit code", fmt.Sprint(r.ExitCode)})
	return slices.DeleteFunc(facts, func(fact [2]string) bool { return fact[1] == "" })
}

const noMeasurements = "This run has no measurements to show."
