package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/canary-step/canary-step/pkg/steps"
)

// printResult writes the result to standard output, and warnings and the error to standard error.
func printResult(in *input, result steps.Result, err error) {
	for _, warning := range result.Warnings {
		if !slices.Contains(in.notes, warning) {
			fmt.Fprintf(in.log, "warning: %s\n", warning)
		}
	}
	if err != nil {
		fmt.Fprintf(in.log, "error: %v\n", err)
	}
	var out bytes.Buffer
	switch {
	case in.command.Name == "render" && err == nil: // Standard output is the pipeline.
	case in.text("output") == "json":
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(result) // A Result always encodes.
		// This can only stand inside a string, where the escape reads the same but is no command to a runner.
		fmt.Fprint(in.Stdout, strings.ReplaceAll(out.String(), "##[", `#\u0023[`))
		return
	case len(result.Targets) > 0:
		printTargets(&out, result, err)
	case err != nil:
	case in.command.Name != "status":
		if in.on("dry-run") {
			printChanges(&out, result.Changes)
		}
		fmt.Fprintln(&out, result.Message)
	case result.Workload == "":
		printAll(&out, result)
	case len(result.Together) > 0:
		printTogether(&out, result)
	default:
		printStatus(&out, result)
	}
	fmt.Fprint(safeWriter{in.Stdout}, out.String())
}

func printChanges(out io.Writer, changes []steps.Change) {
	for _, change := range changes {
		fmt.Fprintf(out, "would %s %s: %s\n", change.Action, change.Object, cmp.Or(change.Why, "our own record-keeping"))
		for line := range strings.Lines(change.Diff) {
			fmt.Fprint(out, "    "+line)
		}
	}
}

func printAll(out io.Writer, all steps.Result) {
	if len(all.Workloads) == 0 {
		fmt.Fprintln(out, "no workload has had a release")
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAMESPACE\tWORKLOAD\tPHASE\tRELEASE\tNEW PODS\tWEIGHT\tVERDICT\tNOTES")
	for _, r := range grouped(all.Workloads) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d/%d\t%d%%\t%s\t%s\n",
			r.Namespace, r.Workload, r.Phase, cmp.Or(r.Release, "-"), r.CanaryReady, r.CanaryPods, r.Weight, cmp.Or(r.Verdict, "-"), cmp.Or(notes(r), "-"))
	}
	_ = table.Flush() // It writes to a buffer.
}

// notes gives a word to each thing about a workload that its phase does not show.
func notes(r steps.Result) string {
	var words []string
	if len(r.HeldImages) > 0 {
		words = append(words, "template-waits")
	} else if r.Held {
		words = append(words, "held")
	}
	if r.Promotion == string(steps.ByOwner) {
		words = append(words, "owner-promotes")
	}
	if r.Unverified {
		words = append(words, "unverified")
	}
	return strings.Join(words, ",")
}

func printStatus(out io.Writer, r steps.Result) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, format string, args ...any) { fmt.Fprintf(table, name+"\t"+format+"\n", args...) }
	row("Workload", "%s in %s", r.Workload, r.Namespace)
	if r.State == "" {
		row("Phase", "%s", r.Phase)
	} else {
		row("Phase", "%s, step %d is %s", r.Phase, r.Step, r.State)
	}
	row("Stable", "%s, %d of %d pods ready", r.StableRevision, r.StableReady, r.Replicas)
	if r.Step > 0 {
		row("Release", "%s", r.Release)
		row("New", "%s, %d of %d pods ready", cmp.Or(r.CanaryRevision, "-"), r.CanaryReady, r.CanaryPods)
	}
	if r.Promotion == string(steps.ByOwner) {
		row("Promotion", "by the owner's next apply")
	}
	if r.Unverified {
		row("Unverified", "the owner has applied a change that no release verified")
	}
	if len(r.HeldImages) > 0 {
		row("Hold", "a new template waits, with %s", strings.Join(r.HeldImages, ", "))
	} else if r.Held {
		row("Hold", "a new template would wait for scale-batch")
	}
	for _, optional := range [][2]string{{"Plan", r.Plan}, {"Awaits approval", r.Gate}, {"Paused, frozen by", r.Frozen}} {
		if optional[1] != "" {
			row(optional[0], "%s", optional[1])
		}
	}
	if !r.Expires.IsZero() {
		row("Lease", "until %s", r.Expires.Format(time.RFC3339))
	}
	for _, route := range r.Routes {
		row("Traffic", "%s to the new pods of Service/%s, by %s", route.Traffic, route.Service, route.Route)
	}
	if r.Verdict != "" {
		row("Verdict", "%s", r.Verdict)
	}
	for _, past := range r.History {
		row("Past", "%s  %-11s  %s  %s", past.Ended.Format(time.RFC3339), past.Phase, cmp.Or(past.Revision, "-"), past.Release)
	}
	_ = table.Flush() // It writes to a buffer.
}
