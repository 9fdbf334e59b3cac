// Simulate prints how often verify's test, a fixed threshold and a repeated z-test fail and pass a canary.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const defaultRuns = 2000

// summary has the percentages of runs that failed and passed, and the median look at which runs ended.
type summary struct {
	fail, pass float64
	look       int
}

// simulate gives every method the same runs.
func simulate(s scenario, seed uint64, runs int, methods ...func([]look) ending) []summary {
	summaries, ends := make([]summary, len(methods)), make([][]int, len(methods))
	for n := range runs {
		run := s.run(rand.New(rand.NewPCG(seed, uint64(n))))
		for i, method := range methods {
			end := method(run)
			if ends[i] = append(ends[i], end.look); end.fail {
				summaries[i].fail += 100 / float64(runs)
			} else if end.pass {
				summaries[i].pass += 100 / float64(runs)
			}
		}
	}
	for i := range summaries {
		slices.Sort(ends[i])
		summaries[i].look = ends[i][runs/2]
	}
	return summaries
}

// table returns the results as Markdown, and those of verify by scenario.
func table(seed uint64, runs int) (string, []summary) {
	var text strings.Builder
	var ours []summary
	text.WriteString("| Case | `verify` fails | Passes | Median measurement | Fixed threshold fails | Repeated z-test fails |\n|---|---|---|---|---|---|\n")
	for _, s := range scenarios() {
		all := simulate(s, seed, runs, sequential, threshold, zTest)
		fmt.Fprintf(&text, "| %s | %.1f%% | %.1f%% | %d | %.1f%% | %.1f%% |\n", s.name, all[0].fail, all[0].pass, all[0].look, all[1].fail, all[2].fail)
		ours = append(ours, all[0])
	}
	return text.String(), ours
}

func main() {
	seed, runs := flag.Uint64("seed", 1, "the seed"), flag.Int("runs", 0, "the runs for each row, if not those of the docs")
	days := flag.Bool("day", false, "simulate day-long watches")
	if flag.Parse(); *days {
		fmt.Print(dayTable(*seed, cmp.Or(max(*runs, 0), defaultDayRuns)))
		return
	}
	text, _ := table(*seed, cmp.Or(max(*runs, 0), defaultRuns))
	fmt.Print(text)
}
