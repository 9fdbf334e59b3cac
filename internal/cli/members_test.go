package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/pkg/steps"
)

const threeWorkloads = `workloads:
- {workload: deployment/api, image: "api:<<.Image>>", verify: {prometheus: "http://p", prometheusTokenFile: /secrets/absent}}
- {workload: deployment/worker, image: "worker:1"}
- deployment/web
steps: [{weight: 20, verify: true}]
`

func TestImagesReachTheirWorkloads(t *testing.T) {
	for given, want := range map[string]string{
		"2":                                     "[api:2] [worker:1] []",
		"2\ndeploy/web=web:3":                   "[api:2] [worker:1] [web:3]",
		"2\ndeployment/worker=app=w@sha256:abc": "[api:2] [app=w@sha256:abc] []",
		"deployment/api=a:9\ndeployment/api=proxy=p:9": "[a:9 proxy=p:9] [worker:1] []",
		"":                   "the image of deployment/api has <<.Image>>",
		"2\n3":               "does not say which workload",
		"deployment/apy=a:9": "names no workload of the release",
		"2\ndeployment/web=": "or no image",
	} {
		in := inputOf(plan.Args{{Name: "image", Value: given}})
		members := []steps.Member{{Workload: "deployment/api"}, {Workload: "deployment/worker"}, {Workload: "deployment/web"}}
		members[0].Images, members[1].Images = []string{"api:<<.Image>>"}, []string{"worker:1"}
		giveImages(in, members, false)
		got := fmt.Sprint(members[0].Images, members[1].Images, members[2].Images)
		if in.err != nil {
			got = in.err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("--image %q gives %s, want %s", given, got, want)
		}
	}
}

func TestAMembersChecksTakeTheStagesVariables(t *testing.T) {
	in := inputOf(plan.Args{
		{Name: "weight", Value: "20"},
		{Name: "verify", Value: "true"},
		{Name: "member", Value: `{"workload":"deployment/api","prometheus":"http://p"}` + "\n" + `{"workload":"deployment/worker"}`},
	})
	env := map[string]string{"CANARY_STEP_PROMETHEUS_HEADER": "Authorization=x", "CANARY_STEP_IMAGE": "2"}
	in.command, in.Getenv = command.Named("stage"), func(key string) string { return env[key] }
	members := readStage(in).Members
	if in.err != nil || len(members[0].Verify.Checks[0].PrometheusHeaders) != 1 || len(members[1].Verify.Checks[0].PrometheusHeaders) != 0 || members[1].Images != nil {
		t.Errorf("got %+v, %v", members, in.err)
	}
}

func TestBadInputForSeveralWorkloadsReachesNoCluster(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	t.Chdir(r.dir)
	r.write("plan.yaml", strings.Replace(threeWorkloads, ", prometheusTokenFile: /secrets/absent", "", 1))
	r.write("fixed.yaml", "{workloads: [{workload: ds/a, image: a}, ds/b], steps: [{weight: 20}]}")
	r.write("styled.yaml", "{workloads: [deploy/a, ds/b], style: surge, steps: [{weight: 20}]}")
	const members = `--member {"workload":"ds/a"} --member {"workload":"ds/b"}`
	for line, want := range map[string]string{
		"run -f plan.yaml":                                       "Add --image",
		"run -f fixed.yaml --image 2":                            "does not say which workload",
		"run -f plan.yaml --image 2 --workload deployment/db":    "the plan is for deployment/api, deployment/worker, deployment/web",
		"run -f plan.yaml --image 2 --service api":               "Give each workload its own",
		"run -f plan.yaml --image 2 --rollback":                  "Use abort",
		"run -f plan.yaml --image 2 --with-config":               "cannot be undone",
		"run -f plan.yaml --image 2 --expect-image a":            "--expect-image has no effect",
		"render tekton -f styled.yaml":                           "daemonset/b: a DaemonSet cannot be released",
		"render helm -f plan.yaml":                               "hooks release one Deployment",
		"hook pre -f plan.yaml --manifest plan.yaml":             "hooks release one Deployment",
		"stage --weight 20 --workload ds/b " + members:           "the first of the workloads is daemonset/a",
		`stage --weight 20 --member {"workload":"ds/a"}`:         "from 2 to 20",
		"stage --weight 20 --together ds/a " + members:           "--together has no effect",
		"scale-batch --weight 9 --together ds/a --together ds/a": "listed twice",
	} {
		r.expect(r.run(line), 10, want)
	}
	if r.requests.Load() > 0 {
		t.Errorf("%d requests", r.requests.Load())
	}
}

func TestEveryEngineGetsTheWorkloadsAndNeedsNoFile(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	r.write("plan.yaml", threeWorkloads)
	for engine := range engines() {
		got := r.run("render " + engine + " -f " + r.path("plan.yaml"))
		for _, want := range []string{"/secrets/absent", "api:<<.Image>>", "deployment/worker", "deployment/web"} {
			r.expect(got, 0, want)
		}
	}
}

func TestAListShowsTheWorkloadsOfAReleaseAsOne(t *testing.T) {
	together := []string{"deployment/web", "deployment/api"}
	var got []string
	for _, row := range grouped([]steps.Result{
		{Namespace: "a", Workload: "deployment/api", Together: together},
		{Namespace: "a", Workload: "deployment/db"},
		{Namespace: "a", Workload: "deployment/web", Together: together},
		{Namespace: "b", Workload: "deployment/api", Together: together},
		{Namespace: "b", Workload: "deployment/web"},
	}) {
		got = append(got, row.Namespace+" "+row.Workload)
	}
	if diff := cmp.Diff([]string{"a deployment/web", "a + deployment/api", "a deployment/db", "b deployment/api", "b deployment/web"}, got); diff != "" {
		t.Error(diff)
	}
}
