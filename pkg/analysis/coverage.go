package analysis

import (
	"fmt"
	"strings"
	"time"
)

// coverage measures how much of a run was seen. A clear look vouches for the time until the next look.
type coverage struct {
	from, at, vouched time.Duration
	clear             bool   // whether the latest look was clear, comparisons aside
	gap               string // why the latest look that was not clear was not
	open              string // why the latest look's comparisons have not passed
}

func (c *coverage) add(at time.Duration, findings []Finding) {
	if c.clear {
		c.vouched += at - c.at
	}
	var gaps, open []string
	passed := false
	for _, f := range findings {
		switch {
		case f.Verdict == Pass:
			passed = true
		case f.Comparison != nil:
			open = append(open, f.Check+": "+f.Detail)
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
		return strings.TrimSuffix(fmt.Sprintf("no verdict after %s: %s; %s", rounded(c.at), c.gap, c.open), "; ")
	}
	if c.open != "" {
		return fmt.Sprintf("no verdict after %s: %s", rounded(c.at), c.open)
	}
	return fmt.Sprintf("the checks had data for only %s of %s, and a pass needs half: raise --duration (the last gap was %s)",
		rounded(c.vouched), rounded(c.at-c.from), c.gap)
}
