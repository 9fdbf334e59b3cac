package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/stats"
)

const (
	day            = 24 * time.Hour
	defaultDayRuns = 400
)

// dayRounds is how many rounds share the risk of a day-long watch, with the time that it may go on for want of data.
func dayRounds() int { return stats.Rounds(day+stats.DefaultDuration, stats.Round) }

// watchDay is a watch of errors, with its default settings, in which so many rounds share the risk. It returns the
// measurement at which it fails, counted from the start of the canary's fault if it has one, or 0.
//
// Rounds share nothing but the pods, so a day with a fault starts in the round in which that begins, at a random
// measurement. An incident comes in every round.
func (s scenario) watchDay(r *rand.Rand, rounds int) int {
	settings := stats.Errors(stats.DefaultMargin(), stats.DefaultMargin().Failing(), stats.DefaultAlpha, rounds)
	healthy := s
	healthy.canary = 0
	shares, onset := healthy.shares(r), 0
	if s.canary > 0 {
		onset = r.IntN(looks)
	}
	for round := range int(day / stats.Round) {
		run := s.looksOf(r, shares)
		if s.canary > 0 {
			for at := max(onset-round*looks, 0); at < looks; at++ {
				run[at][0].Bad = float64(binomial(r, perPod, s.canary))
			}
		}
		if at := failsAt(settings, run, round == 0 && s.canary == 0); at > 0 {
			return max(round*looks+at-onset, 1)
		}
	}
	return 0
}

// failsAt returns the first measurement of a round at which Judge fails the canary, or 0.
//
// Judging each of a day's 17,280 takes too long. Bursts and unequal pods only ever weaken the evidence, and it counts at
// its highest. So a stretch of measurements is passed over if it has no failure even at its lowest estimates of both.
func failsAt(settings stats.Settings, run []look, warmUp bool) int {
	var intervals []stats.Interval
	var noise, calm stats.Noise
	for range 20 {
		calm.Add("", stats.Counts{Requests: perPod, Bad: perPod}) // Its burst is 1.
	}
	estimates := make([]stats.Judgement, len(run))
	for i, l := range run {
		addNoise(&noise, l)
		elapsed := time.Duration(i+1) * stats.Round / looks
		intervals = append(intervals, stats.Interval{Canary: l[0], Stable: l.stable(), WarmUp: warmUp && elapsed <= stats.DefaultWarmUp})
		estimates[i] = settings.Judge(nil, &noise, 1)
	}
	suspect := make([]bool, len(run))
	for _, stretch := range [][2]int{{0, 2}, {2, 12}, {12, len(run)}} { // The estimates move most at first.
		from, to := stretch[0], stretch[1]
		burst, allowance := estimates[from].Burst, estimates[from].Allowance
		for _, e := range estimates[from:to] {
			burst, allowance = min(burst, e.Burst), min(allowance, e.Allowance)
		}
		lowest := settings
		lowest.Fail.Ratio *= allowance
		// Judge stops at a warm-up that fails, so that cannot rule out what follows it.
		if j := lowest.Judge(intervals[:to], &calm, 1); j.Against >= burst || j.WarmUp {
			copy(suspect[from:to], slices.Repeat([]bool{true}, to-from))
		}
	}
	if !slices.Contains(suspect, true) {
		return 0
	}
	return judgeEach(settings, run, intervals, suspect)
}

// judgeEach returns the first of the chosen measurements at which Judge fails the canary, or 0.
func judgeEach(settings stats.Settings, run []look, intervals []stats.Interval, chosen []bool) int {
	var noise stats.Noise
	for i, l := range run {
		if addNoise(&noise, l); chosen[i] && settings.Judge(intervals[:i+1], &noise, 1).Against >= 1 {
			return i + 1
		}
	}
	return 0
}

func addNoise(noise *stats.Noise, l look) {
	for pod, counts := range l[1:] {
		noise.Add(strconv.Itoa(pod), counts)
	}
}

// simulateDays gives the percentage of days that fail, and the median measurement at which those do.
func simulateDays(s scenario, seed uint64, runs, rounds int) (sum summary) {
	var ends []int
	for n := range runs {
		if at := s.watchDay(rand.New(rand.NewPCG(seed, uint64(n))), rounds); at > 0 {
			ends = append(ends, at)
		}
	}
	if slices.Sort(ends); len(ends) > 0 {
		sum.fail, sum.look = 100*float64(len(ends))/float64(runs), ends[len(ends)/2]
	}
	return sum
}

// dayTable returns the results of day-long watches as Markdown.
func dayTable(seed uint64, runs int) string {
	var text strings.Builder
	text.WriteString("| Case | The watch fails | Median measurement after the fault |\n|---|---|---|\n")
	for _, s := range scenarios() {
		got, after := simulateDays(s, seed, runs, dayRounds()), ""
		if s.canary > 0 {
			after = strconv.Itoa(got.look)
		}
		fmt.Fprintf(&text, "| %s | %.1f%% | %s |\n", s.name, got.fail, after)
	}
	return text.String()
}
