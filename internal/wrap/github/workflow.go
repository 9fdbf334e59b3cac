package github

import (
	"path"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/wrap"
)

const (
	// repositoryAction stands for the user's copy of this repository, which names their image.
	repositoryAction = "your-org/canary-step@main"
	gateEnvironment  = "canary-approval"
	gateVariable     = "CANARY_STEP_GATE"
	// jobLimit is how long a hosted runner keeps a job.
	jobLimit = 6 * time.Hour
	// slack is for getting the program.
	slack = 10 * time.Minute
)

// caller says how a job runs canary-step.
type caller struct {
	// setUp comes once in each job.
	setUp []mapping
	step  func(inputs mapping, attached ...string) mapping
}

// Render writes a plan as a workflow. It takes the binary out of the image and runs it on the runner, so it depends on
// no version of the actions, builds nothing, and can use credential plugins.
func Render(p *plan.Plan, s wrap.Settings) ([]byte, error) {
	if err := wrap.CheckCommands(p, false); err != nil {
		return nil, err
	}
	document, err := workflow(p, onTheRunner(p, s))
	if err != nil {
		return nil, err
	}
	return encode("Written by canary-step render github, from the plan "+p.ID+".", document)
}

func onTheRunner(p *plan.Plan, s wrap.Settings) caller {
	image := literal(s.Image)
	if image == "" || image == wrap.Image {
		image = expression("vars.CANARY_STEP_IMAGE") // No kustomization maps the name here.
	}
	return caller{
		setUp: []mapping{{
			set("name", "Get canary-step"),
			set("run", script(`container=$(docker create -- "${IMAGE:?set the repository variable CANARY_STEP_IMAGE}")`+"\n"+
				`docker cp "$container:`+wrap.Binary+`" "$RUNNER_TEMP/canary-step"`+"\n"+`docker rm "$container"`+"\n")),
			set("env", mapping{set("IMAGE", image)}),
		}},
		step: func(inputs mapping, attached ...string) mapping {
			return append(mapping{set("name", "Run canary-step")}, onRunner(path.Join(expression("runner.temp"), "canary-step"), inputs, keyVariables(p), attached...)...)
		},
	}
}

// example is a short release through the container action.
func example() (mapping, error) {
	stage := func(weight string) plan.Args {
		return plan.Args{{Name: "weight", Value: weight}, {Name: "duration", Value: "2m"}}
	}
	return workflow(&plan.Plan{
		Name:   "web",
		Common: plan.Args{{Name: "workload", Value: "deployment/web"}, {Name: "namespace", Value: "shop"}},
		Stages: []plan.Stage{{Args: stage("20"), Takes: 2 * time.Minute, Approve: true}, {Args: stage("50"), Takes: 2 * time.Minute}},
	}, caller{step: func(inputs mapping, _ ...string) mapping {
		return mapping{set("uses", repositoryAction), set("with", inputs)}
	}})
}

func workflow(p *plan.Plan, call caller) (mapping, error) {
	jobs, err := jobs(p, call)
	inputs, _ := source(p)
	var trigger mapping
	if len(inputs) > 0 {
		trigger = mapping{set("inputs", inputs)}
	}
	secrets := optionalSecrets(p)
	if takesOwnerSecret(p) {
		secrets = append(secrets, set(ownerSecret, mapping{set("required", false)}))
	}
	return mapping{
		set("name", "Release "+p.Name),
		set("on", mapping{set("workflow_dispatch", trigger), set("workflow_call", append(slices.Clone(trigger), set("secrets", secrets)))}),
		set("permissions", mapping{set("contents", "read")}),
		set("concurrency", mapping{
			set("group", literal(path.Join("canary-step", p.Common.Get("namespace"), p.Common.Get("workload")))),
			set("cancel-in-progress", false),
		}).because("One release of the workload at a time, its rollback included."),
		set("jobs", jobs),
	}, err
}
