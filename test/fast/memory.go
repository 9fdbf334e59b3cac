package fast

import (
	"slices"
	"strings"
	"time"

	"github.com/canary-step/canary-step/test/memory"
)

// Line expands a scenario's line for a cluster in memory.
func Line(c *memory.Cluster, line string) string {
	words := Words{Image: memory.Image}
	app := c.App()
	if strings.Contains(line, "{plan}") {
		words.Plan = c.File("plan.yaml", Plan(app.Workload())+"style: "+app.Style+"\n")
	} else if app.Style != "" && slices.Contains([]string{"check", "scale-batch", "stage"}, strings.Fields(line)[0]) {
		line += " --style " + app.Style
	}
	return words.Expand(line)
}

// Prepare takes a cluster in memory through a set-up, and lets its controllers come to rest.
func Prepare(c *memory.Cluster, setup []Setup) {
	for _, one := range setup {
		switch one.Do {
		case Run:
			c.Must(0, Line(c, one.Line))
		case RunToGate:
			c.Start(Line(c, one.Line), memory.Fault{At: memory.Nth(1), Do: memory.KillAfter}).Wait()
		case Deliver:
			c.Deliver(New)
		case Expire:
			time.Sleep(time.Until(c.Record().Release.Expires) + time.Second)
		case Crash:
			time.Sleep(2 * time.Second) // A restart counts from the last traffic step, and its time is in whole seconds.
			c.Crash(New)
		}
		c.Settle()
	}
}
