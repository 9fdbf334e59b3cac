// Package hooks renders a plan as hooks of Helm, Argo CD or Flux. The first hook runs the canary from what the tool is about
// to apply, and the tool's own apply is the promotion. Package pod is what the hooks run.
package hooks

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/wrap"
	"github.com/canary-step/canary-step/pkg/steps"
	"github.com/canary-step/canary-step/pkg/workload"
)

// heading starts each file, and tells ours from a chart's other templates.
const heading = "Written by canary-step render"

// ErrSeveral refuses a plan with several workloads.
var ErrSeveral = fault.Invalid.Errorf("the plan has workloads, and hooks release one Deployment\nUse run, or render tekton, argo or github, with the keys manifest and promote.")

// Settings are the flags of render for hooks.
type Settings struct {
	wrap.Settings
	// Text is the plan's file.
	Text string
	// WithSecrets lets the hooks' own account copy Secrets. Account names an existing one to use instead.
	WithSecrets bool
	Account     string
	// Chart is a chart's directory. Kustomization is a Kustomize directory for Argo CD, or the file of a Flux Kustomization.
	Chart, Kustomization string
	// Out is the directory for Output.Files.
	Out string
}

// Output is what a renderer makes.
type Output struct {
	// Text is for standard output.
	Text  []byte
	Files []wrap.File
	// Notes say what the user has yet to do.
	Notes []string
}

// release is a plan that can run as hooks.
type release struct {
	*plan.Plan
	Settings
	deployment string
	// files are the plan and the files that it names.
	files []wrap.File
}

func newRelease(p *plan.Plan, s Settings) (*release, error) {
	ref, err := workload.Parse("", p.Common.Get("workload"))
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkPlan(p, ref), checkAccount(s.Account)); err != nil {
		return nil, err
	}
	files, err := carriedFiles(p, s.Text)
	return &release{p, s, ref.Name, files}, err
}

func checkPlan(p *plan.Plan, ref workload.Ref) error {
	switch {
	case len(p.Workloads) > 0:
		return ErrSeveral
	case !strings.HasPrefix(ref.ID(), "deployment/"):
		return fault.Invalid.Errorf("hooks need a Deployment, and the plan's workload is %s\nRelease it behind a hold, from a pipeline.", ref.ID())
	case p.Delivery.Given():
		return fault.Invalid.Errorf("the plan has deliver or expectImage, and a hook runs before the template is delivered\nRemove them.")
	case p.Promote.Given():
		return fault.Invalid.Errorf("the plan has promote, and the tool that runs the hooks promotes by itself\nRemove it.")
	case p.Bake.Given():
		return fault.Invalid.Errorf("the plan has bake, and undo cannot take back what the tool that runs the hooks applies\nRemove it, and watch a pause after the last step instead.")
	case p.Manifest.Given():
		return fault.Invalid.Errorf("the plan has manifest, and a hook gets its manifest from the tool that runs it\nRemove it.")
	}
	for i, stage := range p.Stages {
		switch args := stage.Args; {
		case cmp.Or(args.Get("style"), "canary") != "canary":
			return fault.Invalid.Errorf("the plan's style is %s, which writes the Deployment\nUse \"style: canary\".", args.Get("style"))
		case args.Get("promotion") == string(steps.BySteps):
			return fault.Invalid.Errorf("the plan's promotion is %s, and the tool that runs the hooks promotes by itself\nRemove the key.", steps.BySteps)
		case args.Get("on-fail") == string(steps.Keep), stage.Watch().Get("on-fail") == string(steps.Keep):
			return fault.Invalid.Errorf("step %d has \"onFail: keep\", and nothing would end a release that a failed hook keeps\nRemove it.", i+1)
		case args.Get("report") != "":
			return fault.Invalid.Errorf("step %d has a report, which would be lost with the hook's pod\nRemove it.", i+1)
		}
	}
	return nil
}

func checkAccount(name string) error {
	if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fault.Invalid.Errorf("--service-account %.64q is not a valid name\nUse lower-case letters, digits and dashes.", name)
	}
	return nil
}

// name leaves room in a Job's 63 characters for a prefix that Kustomize adds.
func (r *release) name(part string) string {
	const longest = 30
	stem := r.Name
	if len(stem) > longest {
		stem = strings.TrimRight(stem[:longest-7], "-") + "-" + names.Digest(stem)[:6]
	}
	return stem + "-canary-" + part
}

// takes returns how long the stages are meant to take, and how long the first hook may.
func (r *release) takes() (planned, longest time.Duration) {
	for _, stage := range r.Stages {
		planned += stage.Takes + stage.ApprovalTimeout
	}
	return planned, planned + time.Duration(len(r.Stages)+1)*wrap.Patience(r.Common)
}

// spell writes a duration in whole minutes, rounded up.
func spell(d time.Duration) string {
	return strings.TrimSuffix((d + time.Minute - 1).Truncate(time.Minute).String(), "0s")
}
