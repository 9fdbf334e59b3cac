package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/test/harness"
)

// A scene is one release, in the words of each side.
type scene struct {
	name      string
	steps     string   // of our plan
	prestart  bool     // of our plan
	maxSurges []string // of our Deployment; we run once for each
	strategy  string   // of the Rollout
	ratio     float64  // the most of Argo Rollouts' time that we may take
}

func scenes() []scene {
	every := []string{"25%", "1", "100%"}
	return []scene{{
		name: "canary", ratio: 1, maxSurges: every,
		steps:    `[{weight: 20}, {weight: 40}]`,
		strategy: canaryStrategy(`[{setWeight: 20}, {setWeight: 40}]`),
	}, {
		name: "blue-green", ratio: 1, maxSurges: every,
		steps:    `[{replicas: 100%, match: {headers: {x-preview: "yes"}}}, {weight: 100}]`,
		strategy: blueGreenStrategy(),
	}, {
		name: "pauses", ratio: 0.75, maxSurges: every[:1], prestart: true,
		steps:    `[{weight: 20, pause: 10s}, {weight: 40, pause: 10s}]`,
		strategy: canaryStrategy(`[{setWeight: 20}, {pause: {duration: 10s}}, {setWeight: 40}, {pause: {duration: 10s}}]`),
	}}
}

// A race times the same releases by Argo Rollouts and by the binary.
type race struct {
	scenes    []scene
	maxSurges []string // in place of each scene's own
	style     string
	timeline  bool
}

func newRace(flags *flag.FlagSet) *race {
	r := &race{scenes: scenes()}
	flags.Func("race.scenes", "the race's scenes, separated by commas (default "+strings.Join(sceneNames(), ",")+")", r.chooseScenes)
	flags.Func("race.max-surge", "the values of our Deployment's maxSurge, separated by commas (default: the scene's)", func(list string) error {
		r.maxSurges = strings.Split(list, ",")
		return nil
	})
	flags.StringVar(&r.style, "race.style", "surge", "the style of our plans; only surge gets prestart")
	flags.BoolVar(&r.timeline, "race.timeline", false, "print each release's writes, pod events and progress")
	return r
}

func sceneNames() []string {
	var all []string
	for _, s := range scenes() {
		all = append(all, s.name)
	}
	return all
}

func (r *race) chooseScenes(list string) error {
	r.scenes = nil
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(sceneNames(), name)
		if i < 0 {
			return fmt.Errorf("unknown scene %q; use %s", name, strings.Join(sceneNames(), ", "))
		}
		r.scenes = append(r.scenes, scenes()[i])
	}
	return nil
}

func (r *race) measure(ctx context.Context, lab *harness.Lab, runs int) ([]figure, error) {
	var figures []figure
	for _, s := range r.scenes {
		sides := r.sides(s)
		laps := make([][]lap, len(sides))
		for run := range runs {
			for _, i := range turns(len(sides), run) {
				result, err := runLap(ctx, lab, sides[i], r.timeline)
				if err != nil {
					return nil, fmt.Errorf("%s, %s: %w", s.name, sides[i].name, err)
				}
				log.Printf("  %s, %s: %s, %d pod starts, %v", s.name, sides[i].name, seconds.format(result.took.Seconds()), result.starts, result.traffic)
				if sides[i].lossless && len(result.traffic.Failures) > 0 {
					return nil, fmt.Errorf("%s, %s: requests were lost: %v", s.name, sides[i].name, result.traffic)
				}
				laps[i] = append(laps[i], result)
			}
		}
		figures = append(figures, raceFigures(s, sides, laps)...)
	}
	return figures, nil
}

// sides has Argo Rollouts first.
func (r *race) sides(s scene) []side {
	maxSurges := s.maxSurges
	if r.maxSurges != nil {
		maxSurges = r.maxSurges
	}
	sides := []side{rolloutsSide(s)}
	for _, maxSurge := range maxSurges {
		sides = append(sides, ourSide(s, r.style, maxSurge))
	}
	return sides
}

// turns is the order of the sides in a round. Every other round reverses it.
func turns(sides, round int) []int {
	order := make([]int, sides)
	for i := range order {
		order[i] = i
	}
	if round%2 == 1 {
		slices.Reverse(order)
	}
	return order
}

// raceFigures takes the other sides' targets from the medians of the first.
func raceFigures(s scene, sides []side, laps [][]lap) []figure {
	var times, lastOlds, starts, losses []figure
	for i, side := range sides {
		name := "race, " + s.name + ": " + side.name
		took := figure{name: name}
		lastOld := figure{name: name + ", last old answer"}
		started := figure{name: name + ", pod starts", unit: count}
		lost := figure{name: name + ", lost requests", unit: count, none: side.lossless}
		for _, lap := range laps[i] {
			took.add(lap.took)
			lastOld.add(lap.lastOld)
			started.samples = append(started.samples, float64(lap.starts))
			lost.samples = append(lost.samples, float64(len(lap.traffic.Failures)))
		}
		if i > 0 {
			took.target, started.target = s.ratio*times[0].median(), starts[0].median()
		}
		times, lastOlds = append(times, took), append(lastOlds, lastOld)
		starts, losses = append(starts, started), append(losses, lost)
	}
	return slices.Concat(times, lastOlds, starts, losses)
}
