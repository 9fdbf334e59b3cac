package cli

import (
	"encoding/binary"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"sigs.k8s.io/yaml"
)

var importExamples, _ = filepath.Abs("../../examples/import") // Some tests change the directory.

func writeImports(r *rig) {
	r.Helper()
	for _, name := range []string{"rollout.yaml", "analysis.yaml", "canary.yaml"} {
		text, err := os.ReadFile(filepath.Join(importExamples, name))
		if err != nil {
			r.Fatal(err)
		}
		r.write(name, string(text))
	}
}

func importRig(t *testing.T) *rig {
	r := newRig(t, http.StatusServiceUnavailable)
	writeImports(r)
	t.Chdir(r.dir)
	return r
}

func TestImportPrintsThePlanThatOtherCommandsUse(t *testing.T) {
	r := importRig(t)
	for _, files := range []string{" -f rollout.yaml -f analysis.yaml", " -f canary.yaml"} {
		imported := r.run("import" + files)
		r.expect(imported, 0, "warning: ")
		r.write("plan.yaml", imported.stdout)
		for _, engine := range []string{"tekton", "argo", "github"} {
			theirs, ours := r.run("render "+engine+files), r.run("render "+engine+" -f plan.yaml")
			if engine == "github" && strings.Contains(files, "canary") { // Its gate is watched for longer than a job may take.
				r.expect(theirs, 10, "Set approvalTimeout")
			} else if theirs.code != 0 || theirs.stdout != ours.stdout {
				t.Errorf("render %s%s gives %+v, and the imported plan %+v", engine, files, theirs, ours)
			}
		}
		r.expect(r.run("render helm"+files), 0, "workload: deployment/web")
		if r.requests.Swap(0) > 0 {
			t.Error("import or render asked the cluster")
		}
		r.expect(r.run("check --image web:2"+strings.ReplaceAll(files, "-f", "--plan")), 75, "error: ")
		r.expect(r.run("run --image web:2"+files), 75, "error: ")
		r.requests.Store(0)
	}
}

func TestImportOnly(t *testing.T) {
	r := importRig(t)
	const line = "import -f rollout.yaml -f analysis.yaml"
	plan, deployment := r.run(line+" --only plan").stdout, r.run(line+" --only deployment").stdout
	if both := r.run(line).stdout; both != plan+"---\n"+deployment || !strings.HasPrefix(deployment, "apiVersion: apps/v1\nkind: Deployment\n") {
		t.Errorf("got %q from the parts %q and %q", both, plan, deployment)
	}
	r.write("plan.yaml", plan)
	for line, want := range map[string]string{
		"import":                                  "no plan is given",
		"import -f rollout.yaml":                  `rollout.yaml:28: spec.strategy.canary.analysis.templates[0].templateName: the AnalysisTemplate "errors" is not in the files`,
		"import -f analysis.yaml":                 "Canary of flagger.app",
		"import -f plan.yaml":                     "needs no import",
		"import -f canary.yaml -f rollout.yaml":   "a second plan",
		"import -f canary.yaml --only deployment": "no pod template",
		"import -f canary.yaml --only both":       "Use plan or deployment",
		"import -f canary.yaml -n other":          "--namespace has no effect",
	} {
		got := r.run(line)
		if r.expect(got, 10, want); got.stdout != "" {
			t.Errorf("%s printed %q", line, got.stdout)
		}
	}
}

func TestImportReadsFilesAsPeopleSaveThem(t *testing.T) {
	r := importRig(t)
	for _, text := range []string{r.read("rollout.yaml") + "---\n" + r.read("analysis.yaml"), r.read("canary.yaml")} {
		r.write("in.yaml", text)
		want, docs := r.run("import -f in.yaml"), strings.Split(text, "---\n")
		var items []string
		for _, doc := range docs {
			live := strings.Replace(doc, "\nmetadata:\n", "\nstatus: {phase: Healthy}\nmetadata:\n  uid: a1\n  resourceVersion: \"7\"\n  creationTimestamp: null\n"+
				"  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}', rollout.argoproj.io/revision: '3'}\n", 1)
			item, err := yaml.YAMLToJSON([]byte(live))
			if err != nil {
				t.Fatal(err)
			}
			items = append(items, string(item))
		}
		slices.Reverse(docs)
		var wide []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
			wide = binary.LittleEndian.AppendUint16(wide, unit)
		}
		for name, saved := range map[string]string{
			"BOM and CRLF":                 "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
			"UTF-16":                       string(wide),
			"templates first":              "---\n" + strings.Join(docs, "---\n---\n"),
			"a template twice":             text + "---\n" + docs[0],
			"beside a Service":             text + "---\n{apiVersion: v1, kind: Service, metadata: {name: web}}",
			"a List as the server returns": `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(items, ",") + "]}",
		} {
			r.write("in.yaml", saved)
			if got := r.run("import -f in.yaml"); got.code != 0 || got.stdout != want.stdout {
				t.Errorf("%s: got %+v, want %s", name, got, want.stdout)
			}
		}
	}
}
