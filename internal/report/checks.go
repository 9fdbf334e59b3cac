package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/canary-step/canary-step/pkg/analysis"
)

// check is one check's latest finding in a verification, and all that it found there.
type check struct {
	analysis.Finding
	history []moment
	// took is the time of the verification's last measurement.
	took time.Duration
}

type moment struct {
	at time.Duration
	analysis.Finding
}

// verifications are the measurements of each stage. Where there are several, a check's name starts with its stage.
func (r Report) verifications() (all [][]analysis.Look) {
	several := slices.ContainsFunc(r.Looks, func(measurement analysis.Look) bool { return measurement.Stage != r.Looks[0].Stage })
	for i, measurement := range r.Looks {
		if i == 0 || measurement.Stage != r.Looks[i-1].Stage {
			all = append(all, nil)
		}
		if several {
			measurement.Findings = slices.Clone(measurement.Findings)
			for j, f := range measurement.Findings {
				measurement.Findings[j].Check = fmt.Sprintf("stage %d, %s", measurement.Stage, f.Check)
			}
		}
		all[len(all)-1] = append(all[len(all)-1], measurement)
	}
	return all
}

// checks are those of every verification, the ones that did not pass first.
func (r Report) checks() (checks []check) {
	for _, measurements := range r.verifications() {
		checks = append(checks, gather(measurements)...)
	}
	order := []analysis.Verdict{analysis.Fail, analysis.Inconclusive, analysis.Pass, analysis.Skipped}
	slices.SortStableFunc(checks, func(a, b check) int { return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict) })
	return checks
}

// gather sorts one verification's measurements by check. The last measurement alone would not do, since a failure cuts it short.
func gather(measurements []analysis.Look) (checks []check) {
	for _, measurement := range measurements {
		for _, f := range measurement.Findings {
			// Two checks may have one name, so one that this measurement has already added to is another.
			i := slices.IndexFunc(checks, func(c check) bool { return c.Check == f.Check && c.history[len(c.history)-1].at != measurement.At })
			if i < 0 {
				i, checks = len(checks), append(checks, check{})
			}
			checks[i] = check{f, append(checks[i].history, moment{measurement.At, f}), measurements[len(measurements)-1].At}
		}
	}
	return checks
}

func (c check) notes() []string {
	if c.Comparison == nil {
		return strings.FieldsFunc(c.Log, func(r rune) bool { return r == '\n' })
	}
	return c.Comparison.Notes
}

// took is the time of all the verifications.
func (r Report) took() (total time.Duration) {
	for _, measurements := range r.verifications() {
		total += measurements[len(measurements)-1].At
	}
	return total
}
