package plan

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAStepThatOnlyWaitsKeepsThePodsAndTraffic(t *testing.T) {
	got := outline(mustParse(t, head+`steps:
- {replicas: 1, match: {method: GET}}
- {approve: true}
- {weight: 20, sticky: true}
- {pause: 5m}
- {verify: true}`))
	want := outline(mustParse(t, head+`steps:
- {replicas: 1, match: {method: GET}}
- {replicas: 1, match: {method: GET}, approve: true}
- {weight: 20, sticky: true}
- {weight: 20, sticky: true, pause: 5m}
- {weight: 20, sticky: true, verify: true}`))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAWatchTakesItsChecksFromVerify(t *testing.T) {
	p := mustParse(t, head+`verify: {probeUrl: "http://a", duration: 2m, job: job.yaml, report: r.md}
watch: {interval: 30s}
steps:
- {weight: 10, verify: {probeUrl: "http://b"}}
- {pause: 5m, approve: true}
- {pause: 5m, watch: false}
- {pause: 5m, watch: true}
- {approve: true, watch: {probeUrl: "", onInconclusive: approve}}`)
	for i, want := range []string{
		"[] 2m0s",
		"[{watch true} {duration 2m} {interval 30s} {probe-url http://a}] 9m0s",
		"[] 5m0s",
		"[{watch true} {duration 2m} {interval 30s} {probe-url http://a}] 7m0s",
		"[{watch true} {duration 2m} {on-inconclusive approve}] 1h2m0s",
	} {
		if got := fmt.Sprint(p.Stages[i].Watch(), " ", p.Stages[i].Takes); got != want {
			t.Errorf("step %d: got %s, want %s", i+1, got, want)
		}
	}
}

func TestEachWorkloadIsWatchedAndBakedWithItsOwnChecks(t *testing.T) {
	p := mustParse(t, `workloads: [deployment/a, {workload: deployment/b, verify: {loadPath: /b}}]
verify: {loadPath: /, onFail: keep}
watch: {onFail: ""}
bake: {duration: 1h, limit: 1%}
steps: [{weight: 10, approve: true}]`)
	const watch = `[{watch true} {member {"load-path":"/","workload":"deployment/a"}} {member {"load-path":"/b","workload":"deployment/b"}}]`
	const bake = `{[{bake 1h} {member {"limit":"1%","load-path":"/","workload":"deployment/a"}} {member {"limit":"1%","load-path":"/b","workload":"deployment/b"}}] 1h10m0s}`
	if got := fmt.Sprint(p.Stages[0].Watch(), p.Bake, p.Notes); got != watch+" "+bake+" []" {
		t.Errorf("got %s", got)
	}
}

func TestAWatchThatDoesNothingKeepsThePlansID(t *testing.T) {
	const plain = head + "steps: [{weight: 10, pause: 1m}]\n"
	id := mustParse(t, plain).ID
	if mustParse(t, plain+"watch: false\nbake: 5m").ID != id || mustParse(t, plain+"watch: true").ID == id {
		t.Error("only a watch may change the id")
	}
	for _, text := range []string{
		"steps: [{weight: 10}]\nwatch: true", "steps: [{weight: 10, watch: true}]",
		"steps: [{weight: 10, verify: {loadPath: /}, pause: 1m}]\nwatch: true",
		"steps: [{weight: 10, verify: {loadPath: /}}]\nbake: 1m",
		"steps: [{weight: 10, verify: true}]\nverify: {job: job.yaml, duration: 5m}\nbake: 1m",
		"steps: [{weight: 10, verify: true, pause: 1m}]\nverify: {job: job.yaml, duration: 5m}\nwatch: true",
	} {
		if notes := mustParse(t, head+text).Notes; len(notes) != 1 {
			t.Errorf("%s has the notes %q", text, notes)
		}
	}
}

func TestWatchAndBakeRefuse(t *testing.T) {
	for text, want := range map[string]string{
		"watch:":               "3: .*no value",
		`watch: ""`:            "3: .*no value",
		"watch: later":         "3: .*true or false",
		"watch: {job: a.yaml}": "3: .*a watch cannot have job",
		"watch: {loadPth: /}":  `3: .*"loadPath"`,
		"watch: true\nverify: {checks: [{name: a, job: a.yaml}]}": "3: .*a Job runs once",
		"bake: 1m\nverify: {checks: [{name: a, job: a.yaml}]}":    "3: .*a Job runs once",
		"bake:":                                     "3: .*no time",
		"bake: 0s":                                  "3: .*no time",
		"bake: true":                                "3: .*not a time",
		"bake: {limit: 1%}":                         "3: .*no time",
		"bake: {duration: 1m, onFail: keep}":        "3: .*a bake cannot have onFail",
		"bake: 1m\npromotion: owner":                "3: .*undo cannot",
		"bake: 1m\nwithConfig: true":                "3: .*undo cannot",
		"bake: 1m\nmanifest: m\npromote: [kubectl]": "3: .*undo cannot",
	} {
		refused(t, head+"steps: [{weight: 10, pause: 1m}]\n"+text, want)
	}
	refused(t, head+"steps: [{weight: 10}, {watch: true}]", "2: .*no size")
	refused(t, head+"steps: [{weight: 10}, {match: {method: GET}, pause: 1m}]", "2: .*Add replicas")
}
