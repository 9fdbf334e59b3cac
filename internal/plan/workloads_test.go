package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const two = "workloads: [deployment/api, deployment/worker]\n"

func TestEachWorkloadGetsItsOwnKeysOverThePlans(t *testing.T) {
	p := mustParse(t, `workloads:
- {workload: Deploy/api, image: ["api:<<.Image>>", "proxy=envoy:2"], services: [a, b], verify: {probeUrl: "", duration: 5m}}
- {workload: sts/worker, style: partition}
style: surge
ttl: 1h
verify: {duration: 1m, probeUrl: "http://a", report: r.md}
steps: [{weight: 20, pause: 10s}, {weight: 50, verify: {duration: 2m}, approve: true}]`)
	want := `workload=deployment/api ttl=1h
weight=20 pause=10s member={"image":"api:<<.Image>>\nproxy=envoy:2","service":"a\nb","style":"surge","workload":"deployment/api"} ` +
		`member={"style":"partition","workload":"statefulset/worker"} [10s]
weight=50 verify=true report=r.md member={"duration":"5m","service":"a\nb","style":"surge","workload":"deployment/api"} ` +
		`member={"duration":"2m","probe-url":"http://a","style":"partition","workload":"statefulset/worker"} [5m] approve 24h`
	if diff := cmp.Diff(want, outline(p)); diff != "" {
		t.Error(diff)
	}
	if p.Name != "api" || !p.Uses(ImageVariable) || !slices.Equal(p.Workloads, []string{"deployment/api", "statefulset/worker"}) {
		t.Errorf("plan %s has %v", p.Name, p.Workloads)
	}
}

func TestTheOrderOfWorkloadsIsPartOfThePlansID(t *testing.T) {
	const rest = "\nname: shop\nsteps: [{weight: 20}]"
	id := mustParse(t, two+rest).ID
	if same := mustParse(t, "workloads: [{workload: deploy/api}, Deployment/worker]"+rest).ID; same != id {
		t.Errorf("another spelling gives %s, not %s", same, id)
	}
	if mustParse(t, "workloads: [deployment/worker, deployment/api]"+rest).ID == id {
		t.Error("two orders have one id")
	}
}

func TestBadWorkloadsAreRefused(t *testing.T) {
	first := func(item string) string { return "workloads: [" + item + ", deployment/worker]\n" }
	for text, want := range map[string]string{
		"workloads:\n":                                      "from 2 to 20",
		"workloads: [deployment/api]\n":                     "For one, use the key workload",
		two + head:                                          "Move it into an item",
		two + "route: httproute/a\n":                        "Move it into an item",
		two + "deliver: [helm, up]\n":                       "Use manifest and promote",
		two + "withConfig: true\n":                          "cannot be undone",
		first("deploy/worker"):                              "deployment/worker is also on line 1",
		first("null"):                                       "not KIND/NAME",
		first("[a]"):                                        "not KIND/NAME",
		first("{image: a}"):                                 "not KIND/NAME",
		first("job/a"):                                      "unknown workload kind",
		first("{workload: ds/a, imag: a}"):                  `Did you mean "image"`,
		first("{workload: ds/a, image: }"):                  "there is no value",
		first("{workload: ds/a, image: 'a:<<.Tag>>'}"):      "not known in an image",
		first("{workload: ds/a, promotion: owner}"):         "unknown key",
		first("{workload: ds/a, verify: false}"):            "a mapping",
		first("{workload: ds/a, verify: {duration: soon}}"): "is not a time",
		first("{workload: ds/a, image: <<.Image>>}") + "manifest: [render, <<.Image>>]\n": "gives each workload its image",
	} {
		if _, err := Parse("plan.yaml", []byte(text+"steps: [{weight: 20}]")); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "plan.yaml:") {
			t.Errorf("got %v, want %q for:\n%s", err, want, text)
		}
	}
}

func TestAMemberSurvivesItsFlag(t *testing.T) {
	flags := Args{{"expect-body", " \"a\" \\ <b>\u2028\n$(c) "}, {"workload", "deployment/api"}}
	text := encodeMember(flags)
	if got, err := ParseMember(text); err != nil || !slices.Equal(got, flags) || strings.Contains(text, "\n") {
		t.Errorf("%s reads as %q, %v", text, got, err)
	}
	for _, bad := range []string{"deployment/api", "null", `{"image":"a"}`, `{"workload":1}`, `{"workload":"ds/a","weight":"9"}`, `{"workload":"ds/a","member":"{}"}`} {
		if _, err := ParseMember(bad); err == nil {
			t.Errorf("%s is taken", bad)
		}
	}
}
