package cli

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/pkg/steps"
)

const accepted = "deployment/web not found in namespace shop"

func TestBadInputSendsNoRequest(t *testing.T) {
	for line, want := range map[string]string{
		"":                                       "no command is given",
		"set-wieght":                             "Did you mean set-weight?",
		"-n shop status":                         "Put flags after the command",
		"set-weight --wieght 20":                 "Did you mean --weight?",
		"set-weight --weight":                    "needs an argument",
		"set-weight --weight=":                   "no weight is given",
		"set-weight --weight 101":                "from 0 to 100",
		"set-weight --weight 0x10":               "from 0 to 100",
		"set-weight --weight 1 --weight 2":       "more than once",
		"abort web":                              `unexpected argument "web"`,
		"abort --dry-run false":                  "--flag=false",
		"abort --dry-run=maybe":                  "true or false",
		"abort --timeout 30":                     "with its unit",
		"abort --timeout 0s":                     "cannot be zero",
		"abort --settle -1s":                     "--settle",
		"abort --max-load NaN":                   "--max-load",
		"abort --max-load 0.5":                   "1 or more",
		"abort -o yaml":                          "text or json",
		"abort -n Shop":                          "--namespace",
		"abort --context other":                  "--context",
		"abort --workload job/web":               "unknown workload kind",
		"finalize --outcome done":                "unknown --outcome",
		"finalize --force":                       "only for a rollback",
		"scale-batch":                            "no size",
		"scale-batch --replicas 0":               "at least one pod",
		"scale-batch --replicas 1 -f -":          "is empty",
		"scale-batch --replicas 1 --style blue":  "--style",
		"scale-batch --weight 5 --traffic share": "needs isolated traffic",
		"check --canary-label a":                 "KEY=VALUE",
		"match-headers":                          "no condition",
		"verify --on-fail stop":                  "unknown --on-fail",
		"status -A":                              "Leave out --workload",
	} {
		t.Run(line, func(t *testing.T) {
			r := newRig(t, http.StatusNotFound)
			r.env["CANARY_STEP_WORKLOAD"] = "deployment/web"
			got := r.run(line)
			r.expect(got, 10, want)
			if r.requests.Load() > 0 || got.stdout != "" {
				t.Errorf("%d requests, and on standard output %q", r.requests.Load(), got.stdout)
			}
		})
	}
}

func TestEveryExampleReachesTheCluster(t *testing.T) {
	word, address := regexp.MustCompile(`'[^']*'|\S+`), regexp.MustCompile(`https?://\S+`)
	for _, c := range command.All() {
		for _, example := range c.Examples {
			t.Run(c.Name, func(t *testing.T) {
				r := newRig(t, http.StatusServiceUnavailable)
				r.expect(r.run(c.Name+" --help"), 0, example)
				t.Chdir(r.dir)
				r.write("plan.yaml", smallPlan)
				writeImports(r)
				var args []string
				for _, arg := range word.FindAllString(address.ReplaceAllString(example, r.url), -1) {
					args = append(args, strings.Trim(arg, "'"))
				}
				if c.Name == "render" || c.Name == "import" {
					r.expect(r.run("", args...), 0, "deployment/web")
				} else {
					r.expect(r.run("", args...), 75, "error: ")
				}
			})
		}
	}
}

// Wrappers pass every parameter, set or not.
func TestEmptyValuesAreNotGiven(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	r.env["CANARY_STEP_WORKLOAD"], r.env["CANARY_STEP_WEIGHT"], r.env["CANARY_STEP_FOR"] = "deploy/web", "20", "1s"
	for _, c := range command.All() {
		var empty []string
		for _, flag := range c.Flags() {
			empty = append(empty, "--"+flag.Name+"=")
		}
		switch r.write("plan.yaml", smallPlan); c.Name {
		case "render":
			r.expect(r.run("render argo -f "+r.path("plan.yaml"), empty...), 0, "deployment/web")
		case "import":
			writeImports(r)
			r.expect(r.run("import -f "+r.path("canary.yaml"), empty...), 0, "deployment/web")
		case "hook":
			r.expect(r.run("hook post", empty...), 10, accepted)
		case "mirror":
			r.expect(r.run("mirror --percent 10", empty...), 10, accepted)
		case "match-headers":
			r.expect(r.run("match-headers --header a=b", empty...), 10, accepted)
		case "sweep":
			r.expect(r.run("sweep", empty...), 0, "nothing to sweep")
		case "run":
			r.expect(r.run("run -f "+r.path("plan.yaml"), empty...), 10, accepted)
		default:
			r.expect(r.run(c.Name, empty...), 10, accepted)
		}
	}
}

func TestFlagsComeBeforeTheEnvironment(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	r.expect(r.run("abort --workload deploy/web"), 10, accepted)
	r.env["CANARY_STEP_NAMESPACE"], r.env["CANARY_STEP_WORKLOAD"], r.env["CANARY_STEP_DRY_RUN"] = "env", "deploy/web", " "
	r.expect(r.run("abort"), 10, "in namespace env")
	r.expect(r.run("abort -n", ""), 10, "in namespace env")
	r.expect(r.run("abort -n flag"), 10, "in namespace flag")
}

func TestValuesStayAsTyped(t *testing.T) {
	env := map[string]string{"CANARY_STEP_IMAGE": "a=web:2\n\n b=proxy:2\n"}
	in := &input{Process: Process{Getenv: func(key string) string { return env[key] }}, values: map[string]*value{}}
	var got steps.Batch
	err := newApp(in, func(command.Command) error {
		got = readBatch(in)
		return in.err
	}).Run(strings.Fields("canary-step scale-batch --weight 010 --canary-annotation list=a,b=c --canary-annotation d= --supersede=false"))
	want := steps.Batch{
		Source: steps.Source{Images: []string{"a=web:2", "b=proxy:2"}}, Weight: new(10), Annotations: map[string]string{"list": "a,b=c", "d": ""},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(steps.Batch{})); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
