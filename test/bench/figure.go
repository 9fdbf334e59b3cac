package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// A figure is a row of the table.
type figure struct {
	name    string
	unit    unit
	samples []float64
	target  float64 // the highest median that meets it; 0 for a baseline
	none    bool    // the target is 0
}

type unit int

const (
	seconds unit = iota
	megabytes
	count
)

func (u unit) format(value float64) string {
	switch {
	case u == megabytes:
		return fmt.Sprintf("%.1f MB", value)
	case u == count:
		return fmt.Sprintf("%.0f", value)
	case value < 1:
		return fmt.Sprintf("%.0f ms", value*1000)
	}
	return fmt.Sprintf("%.2f s", value)
}

func (f *figure) add(d time.Duration) { f.samples = append(f.samples, d.Seconds()) }

func (f *figure) median() float64 {
	sorted := slices.Sorted(slices.Values(f.samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (f *figure) verdict() string {
	switch over := f.median() - f.target; {
	case f.target == 0 && !f.none:
		return "baseline"
	case over > 0:
		return f.unit.format(f.target) + ": MISSED by " + f.unit.format(over)
	}
	return f.unit.format(f.target) + ": met"
}

func printTable(out io.Writer, figures []figure) error {
	if len(figures) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "FIGURE\tMEDIAN\tRANGE\tTARGET")
	for _, f := range figures {
		format := f.unit.format
		fmt.Fprintf(table, "%s\t%s\t%s to %s\t%s\n",
			f.name, format(f.median()), format(slices.Min(f.samples)), format(slices.Max(f.samples)), f.verdict())
	}
	return table.Flush()
}
