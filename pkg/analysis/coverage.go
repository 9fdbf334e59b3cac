package analysis

import (
	"fmt"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
)

// coverage measures how much of a run was seen. A clear measurement vouches for the time until the next measurement.
type coverage struct {
	from, at, vouched time.Duration
	clear             bool   // whether the latest measurement was clear, comparisons aside
	gap               string // why the latest measurement that was not clear was not
	open              string // why the latest measurement's comparisons have not passed
	advice            string // what those comparisons lack, a line for each
}

func (c *coverage) add(at time.Duration, findings []Finding) {
	if c.clear {
		c.vouched += at - c.at
	}
	var gaps, open []string
	passed := false
	c.advice = ""
	for _, f := range findings {
		switch {
		case f.Verdict == Pass:
			passed = true
		case f.Pending:
			open = append(open, f.Check+": "+f.Detail)
		case f.Comparison != nil:
			counts, summed := strings.CutSuffix(f.Detail, "; "+f.Comparison.Summary)
			open = append(open, strings.TrimSuffix(f.Check+": "+counts+", "+f.Comparison.shown, ", "))
			if line := "\n" + fault.Sentence(f.Comparison.Summary); summed && !strings.Contains(c.advice, line) {
				c.advice += line
			}
		case f.Verdict != Skipped:
			gaps = append(gaps, f.Check+": "+f.Detail)
		}
	}
	if !passed && len(gaps)+len(open) == 0 {
		gaps = []string{"no check had anything to judge"}
	}
	c.at, c.clear, c.open = at, len(gaps) == 0, strings.Join(open, "; ")
	if !c.clear {
		c.gap = strings.Join(gaps, "; ")
	}
}

func (c *coverage) enough() bool { return c.clear && c.open == "" && 2*c.vouched >= c.at-c.from }

func (c *coverage) shortfall() string {
	if !c.clear {
		return strings.TrimSuffix(fmt.Sprintf("no verdict after %s: %s; %s", rounded(c.at), c.gap, c.open), "; ") + c.advice
	}
	if c.open != "" {
		return fmt.Sprintf("no verdict after %s: %s", rounded(c.at), c.open) + c.advice
	}
	return fmt.Sprintf("the checks had data for only %s of %s, and a pass needs half\nRaise --duration. The last gap was %s.",
		rounded(c.vouched), rounded(c.at-c.from), c.gap)
}
