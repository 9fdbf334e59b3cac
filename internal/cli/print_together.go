package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/canary-step/canary-step/pkg/steps"
)

// printTogether shows a release of several workloads as one, with a row for each.
func printTogether(out io.Writer, r steps.Result) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range [][2]string{
		{"Workloads", strings.Join(r.Together, ", ") + " in " + r.Namespace},
		{"Release", r.Release},
		{"Phase", r.Phase},
		{"Plan", r.Plan},
		{"Awaits approval", r.Gate},
		{"Paused, frozen by", r.Frozen},
		{"Verdict", r.Verdict},
	} {
		if row[1] != "" {
			fmt.Fprintf(table, "%s\t%s\n", row[0], row[1])
		}
	}
	fmt.Fprintln(table, "\nWORKLOAD\tPHASE\tRELEASE\tSTEP\tSTABLE PODS\tNEW PODS\tWEIGHT\tVERDICT\tNOTES")
	for _, m := range r.Workloads {
		step := "-"
		if m.Step > 0 {
			step = strings.TrimSpace(fmt.Sprint(m.Step, " ", m.State))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d/%d\t%d/%d\t%d%%\t%s\t%s\n", m.Workload, cmp.Or(m.Phase, "-"), cmp.Or(m.Release, "-"), step,
			m.StableReady, m.Replicas, m.CanaryReady, m.CanaryPods, m.Weight, cmp.Or(m.Verdict, "-"), cmp.Or(notes(m), "-"))
	}
	_ = table.Flush() // It writes to a buffer.
}

// grouped puts the workloads of each release side by side in their order, with all but the first under it.
func grouped(all []steps.Result) (rows []steps.Result) {
	listed := make([]bool, len(all))
	for i, r := range all {
		if listed[i] {
			continue
		}
		if !slices.Contains(r.Together, r.Workload) {
			rows = append(rows, r)
			continue
		}
		indent := ""
		for _, id := range r.Together {
			j := slices.IndexFunc(all, func(m steps.Result) bool {
				return m.Namespace == r.Namespace && m.Workload == id && slices.Equal(m.Together, r.Together)
			})
			if j >= 0 {
				m := all[j]
				m.Workload, listed[j], indent = indent+m.Workload, true, "+ "
				rows = append(rows, m)
			}
		}
	}
	return rows
}
