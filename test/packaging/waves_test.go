//go:build packaging

package packaging

import (
	"strings"
	"testing"

	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/wrap"
	"github.com/canary-step/canary-step/internal/wrap/github"
)

func TestActionlintPassesWaves(t *testing.T) {
	example := read(t, "examples/plans/waves.yaml") + "# ${{ not an expression }}\n"
	delivering := strings.Replace(example, "eu-3", `"1.10", "true"`, 1) + "deliver: {command: [helm, <<.Image>>], onAbort: [helm]}\ncheckout: {push: true}\n"
	for _, text := range []string{example, delivering} {
		p, err := plan.Parse("waves.yaml", []byte(text))
		must(t, err)
		workflow, err := github.RenderWaves(wrap.Fleet{Plan: p, Text: text})
		must(t, err)
		if out, err := lint(t, string(workflow)); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	}
}
