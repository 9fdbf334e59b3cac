// Bench times the built binary in the lab, and prints each figure beside its target. Run it with make bench;
// docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/canary-step/canary-step/test/harness"
)

// A measurement takes so many samples of each of its figures.
type measurement struct {
	name    string
	measure func(ctx context.Context, lab *harness.Lab, runs int) ([]figure, error)
}

func measurements(race *race) []measurement {
	return []measurement{
		{"release", measureRelease},
		{"race", race.measure},
		{"abort", measureAbort},
		{"rerun", measureReruns},
		{"verify", measureVerify},
		{"ready", measureReadiness},
		{"scale", measureScale},
		{"neighbours", measureNeighbours},
		{"crowd", measureCrowd},
		{"waves", measureWaves},
	}
}

func main() {
	log.SetFlags(0)
	only := flag.String("only", strings.Join(names(), ","), "the measurements to take, separated by commas")
	runs := flag.Int("runs", 5, "the number of samples for each figure")
	race := newRace(flag.CommandLine)
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("bench: unexpected argument %q; choose measurements with -only", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *only, *runs, race)
	stop()
	if err != nil {
		log.Fatalf("bench: %v", err)
	}
}

func run(ctx context.Context, only string, runs int, race *race) error {
	if runs < 1 {
		return fmt.Errorf("-runs is %d; give 1 or more", runs)
	}
	chosen, err := choose(only, race)
	if err != nil {
		return err
	}
	lab, err := harness.Connect()
	if err != nil {
		return err
	}
	var figures []figure
	for _, m := range chosen {
		log.Printf("measuring %s, %d runs", m.name, runs)
		measured, err := m.measure(ctx, lab, runs)
		if err != nil {
			return errors.Join(fmt.Errorf("measure %s: %w", m.name, err), printTable(os.Stdout, figures))
		}
		figures = append(figures, measured...)
	}
	return printTable(os.Stdout, figures)
}

func names() []string {
	var all []string
	for _, m := range measurements(nil) {
		all = append(all, m.name)
	}
	return all
}

func choose(only string, race *race) ([]measurement, error) {
	var chosen []measurement
	for name := range strings.SplitSeq(only, ",") {
		i := slices.Index(names(), name)
		if i < 0 {
			return nil, fmt.Errorf("unknown measurement %q; use %s", name, strings.Join(names(), ", "))
		}
		chosen = append(chosen, measurements(race)[i])
	}
	return chosen, nil
}
