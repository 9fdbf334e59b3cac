package argo

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/plan/importer/translate"
)

// The parts of a plan's step, in the order in which it does them.
const (
	moving = iota
	verifying
	pausing
	approving
)

type step struct {
	translate.Step
	metrics []metric
	moves   bool
	// last is the latest part that it has.
	last int
	// early is true if the background analysis has not started by its end.
	early bool
}

// stepList packs a Rollout's steps, which do one thing each, into a plan's.
type stepList struct {
	steps []step
	early bool
	moved translate.Step
}

// part returns the step that can take a part. There must have been a move.
func (l *stepList) part(part int) *step {
	if l.steps[len(l.steps)-1].last >= part {
		l.steps = append(l.steps, step{})
	}
	s := &l.steps[len(l.steps)-1]
	s.last, s.early = part, l.early
	return s
}

// sameMove leaves out what does not tell one move from another.
func sameMove(s translate.Step) translate.Step {
	s.Traffic = ""
	return s
}

// move adds nothing if nothing changes, and replaces a step that has only started pods.
func (l *stepList) move(to translate.Step) {
	if len(l.steps) > 0 && reflect.DeepEqual(sameMove(to), l.moved) {
		return
	}
	l.moved = sameMove(to)
	if n := len(l.steps) - 1; n >= 0 && l.steps[n].last == moving && l.steps[n].Weight == 0 && l.steps[n].Traffic == translate.Isolate {
		to.Traffic = translate.Isolate
		l.steps = l.steps[:n]
	}
	l.steps = append(l.steps, step{Step: to, moves: true, early: l.early})
}

func (l *stepList) verify(metrics []metric) {
	if len(metrics) > 0 {
		l.pause(slices.MaxFunc(metrics, func(a, b metric) int { return cmp.Compare(a.delay, b.delay) }).delay)
		l.part(verifying).metrics = metrics
	}
}

func (l *stepList) pause(d time.Duration) {
	if d > 0 {
		l.part(pausing).Pause = translate.Duration(d)
	}
}

func (l *stepList) approve() { l.part(approving).Approve = true }

// finish adds the background analysis. The plan's watch has its queries through the waits. They also join each
// verification, and must pass before the promotion. Its Jobs run whenever pods or traffic have moved.
func (l *stepList) finish(background []metric) (steps []translate.Step) {
	jobs, queries := splitJobs(background)
	if l.early = false; len(queries) > 0 && l.steps[len(l.steps)-1].last != verifying {
		l.part(verifying)
	}
	for i, s := range l.steps {
		final := i == len(l.steps)-1
		var beside []metric
		if s.moves && !s.early || final && !slices.ContainsFunc(l.steps, func(s step) bool { return s.moves && !s.early }) {
			beside = jobs
		}
		if final || len(s.metrics) > 0 && !s.early {
			beside = slices.Concat(beside, queries)
		}
		if len(s.metrics)+len(beside) > 0 {
			s.Verify = schedule(s.metrics, beside)
		}
		if s.early && len(queries) > 0 && (s.Pause > 0 || s.Approve) {
			s.Watch = new(false)
		}
		steps = append(steps, s.Step)
	}
	return steps
}
