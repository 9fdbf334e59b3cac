package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/canary-step/canary-step/pkg/analysis"
)

// check is one check's latest finding in a verification, and all that it found there.
type check struct {
	analysis.Finding
	history []moment
	// took is the time of the verification's last look.
	took time.Duration
}

type moment struct {
	at time.Duration
	analysis.Finding
}

// verifications are the looks of each stage. Where there are several, a check's name starts with its stage.
func (r Report) verifications() (all [][]analysis.Look) {
	several := slices.ContainsFunc(r.Looks, func(look analysis.Look) bool { return look.Stage != r.Looks[0].Stage })
	for i, look := range r.Looks {
		if i == 0 || look.Stage != r.Looks[i-1].Stage {
			all = append(all, nil)
		}
		if several {
			look.Findings = slices.Clone(look.Findings)
			for j, f := range look.Findings {
				look.Findings[j].Check = fmt.Sprintf("stage %d, %s", look.Stage, f.Check)
			}
		}
		all[len(all)-1] = append(all[len(all)-1], look)
	}
	return all
}

// checks are those of every verification, the ones that did not pass first.
func (r Report) checks() (checks []check) {
	for _, looks := range r.verifications() {
		checks = append(checks, gather(looks)...)
	}
	order := []analysis.Verdict{analysis.Fail, analysis.Inconclusive, analysis.Pass, analysis.Skipped}
	slices.SortStableFunc(checks, func(a, b check) int { return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict) })
	return checks
}

// gather sorts one verification's looks by check. The last look alone would not do, since a failure cuts it short.
func gather(looks []analysis.Look) (checks []check) {
	for _, look := range looks {
		for _, f := range look.Findings {
			// Two checks may have one name, so one that this look has already added to is another.
			i := slices.IndexFunc(checks, func(c check) bool { return c.Check == f.Check && c.history[len(c.history)-1].at != look.At })
			if i < 0 {
				i, checks = len(checks), append(checks, check{})
			}
			checks[i] = check{f, append(checks[i].history, moment{look.At, f}), looks[len(looks)-1].At}
		}
	}
	return checks
}

func (c check) notes() []string {
	if c.Comparison == nil {
		return nil
	}
	return c.Comparison.Notes
}

// took is the time of all the verifications.
func (r Report) took() (total time.Duration) {
	for _, looks := range r.verifications() {
		total += looks[len(looks)-1].At
	}
	return total
}
