package analysis

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/canary-step/canary-step/internal/stats"
)

const (
	// maxPods bounds the size of an answer. It is for each side.
	maxPods = 50
	// history is read from before the window: it has each series' starting value, and shows the stable pods' noise.
	history = 3 * time.Minute
	// overlap is read again, for the scrapes that were not yet stored at the last look.
	overlap = 30 * time.Second
	// chunk is the most that one query reads anew.
	chunk = 90 * time.Second
)

// feed follows the counters of both sides through a window. Its times are by Prometheus's clock.
type feed struct {
	source *prometheus
	metric metric
	split  split

	offset      time.Duration // Prometheus's clock less ours
	start, read time.Time     // read is how far the samples have been asked for
	sides       [2]side
	noise       stats.Noise
}

// side is the new pods or the stable ones.
type side struct {
	counters
	// pods has every pod that has been on it, since the last scrapes of one that has gone still count.
	pods map[string]bool
}

const (
	canarySide = iota
	stableSide
)

// split tells the sides' series apart: by a label that has the pod's name, or by matchers for each.
type split struct {
	podLabel string
	matchers *[2]selector
}

func (f *feed) open(ctx context.Context, s Subject) error {
	now, err := f.source.now(ctx)
	if err != nil {
		return err
	}
	f.offset = time.Until(now)
	f.start = s.Since.Add(f.offset).Round(0)
	f.read = f.start.Add(overlap - history)
	for i := range f.sides {
		f.sides[i] = side{newCounters(f.start), map[string]bool{}}
	}
	f.sides[canarySide].fresh, f.sides[stableSide].scraped = true, f.noise.Add
	return nil
}

// update reads the samples that have come since the last look.
func (f *feed) update(ctx context.Context, s Subject) error {
	if f.start.IsZero() {
		if err := f.open(ctx, s); err != nil {
			return err
		}
	}
	for i, pods := range [][]string{s.CanaryPods, s.StablePods} {
		for _, pod := range pods[:min(len(pods), maxPods)] {
			f.sides[i].pods[pod] = true
		}
	}
	now := slices.MinFunc([]time.Time{time.Now(), s.Until}, time.Time.Compare).Add(f.offset).Round(0)
	for {
		until := slices.MinFunc([]time.Time{f.read.Add(chunk), now}, time.Time.Compare)
		for i := range f.sides {
			more, owner, err := f.matchers(s, i)
			if err == nil {
				err = f.metric.read(ctx, rawQuery{f.source, s, more, owner, until, until.Sub(f.read) + overlap}, &f.sides[i].counters)
			}
			if err != nil {
				return err
			}
		}
		if f.read = until; until.Equal(now) {
			return nil
		}
	}
}

// matchers returns what narrows a selector to one side, and the label of the series that are scraped together.
func (f *feed) matchers(s Subject, side int) (more []string, owner string, err error) {
	if f.split.matchers != nil {
		text, err := f.split.matchers[side].matchers.render(s.placeholders())
		return []string{text}, "instance", err
	}
	more = []string{f.split.podLabel + "=~" + strconv.Quote(alternation(slices.Sorted(maps.Keys(f.sides[side].pods))))}
	if f.split.podLabel == "pod" && !f.metric.all().tests("namespace") {
		// A StatefulSet's pods have the same names in every namespace. A series without the label matches too.
		more = append(more, "namespace=~"+strconv.Quote(s.Namespace+"|"))
	}
	return more, f.split.podLabel, nil
}

// complete is how much of the window both sides have reported on. A scrape of the new pods waits until the stable ones
// have reported on all of it, or an incident that began within it would seem to be theirs alone.
func (f *feed) complete(s Subject) time.Duration {
	until, stable := f.read, true
	if s.Incomparable == "" {
		until, stable = f.sides[stableSide].complete(f.read, until, false)
	}
	if until, canary := f.sides[canarySide].complete(f.read, until, true); stable && canary {
		return until.Sub(f.start)
	}
	return 0
}

// stretch moves a time in the window to the end of the new pods' scrapes that cover it.
func (f *feed) stretch(at time.Duration) time.Duration {
	return f.sides[canarySide].straddling(f.start.Add(at)).Sub(f.start)
}

func (f *feed) take(end time.Duration) (canary, stable stats.Counts) {
	return f.sides[canarySide].take(f.start.Add(end)), f.sides[stableSide].take(f.start.Add(end))
}

// gap says which data is missing or stale, if so much is that nothing may pass.
func (f *feed) gap(s Subject) string {
	flag, check := f.metric.all().flag, "check that they get requests and are scraped, and --pod-label"
	if f.split.matchers != nil {
		check = "check that they get requests, and that the proxy is scraped"
	}
	if _, live := f.sides[canarySide].complete(f.read, f.read, false); !live {
		return fmt.Sprintf("%s has no current series for the new pods: %s", flag, check)
	}
	if _, live := f.sides[stableSide].complete(f.read, f.read, false); !live && s.Incomparable == "" {
		return fmt.Sprintf("%s has no current series for the stable pods: %s", flag, check)
	}
	silent := slices.DeleteFunc(slices.Clone(s.CanaryPods[:min(len(s.CanaryPods), maxPods)]), func(pod string) bool {
		o := f.sides[canarySide].counted[pod]
		return o != nil && !o.stale(f.read)
	})
	if f.split.matchers == nil && len(silent) > s.Tolerated {
		return fmt.Sprintf("%s has no current series for %d of the new pods, such as %s: %s", flag, len(silent), silent[0], check)
	}
	return ""
}
