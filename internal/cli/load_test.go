package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/pkg/analysis"
)

func TestLoadsInAChecksFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "requests.yaml")
	if err := os.WriteFile(file, []byte("requests: [{method: POST, path: /cart}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	in := inputOf(plan.Args{{Name: "checks", Value: "-"}})
	in.Stdin = strings.NewReader(`{loadRate: 5, margin: 2x, prometheus: "http://shared", checks: [
  {name: a, loadPath: [/a, /b], loadPort: 8080}, {name: b, loadFile: "` + file + `", loadWrites: true, loadRate: 1}, {name: c}]}`)
	want := []analysis.Spec{
		{Name: "a", Margin: "2x", Load: analysis.Load{Requests: []analysis.LoadRequest{{Path: "/a"}, {Path: "/b"}}, Rate: 5, Port: "8080"}},
		{Name: "b", Margin: "2x", Load: analysis.Load{Requests: []analysis.LoadRequest{{Method: "POST", Path: "/cart"}}, Rate: 1, Writes: true}},
		{Name: "c", Margin: "2x", Prometheus: "http://shared"},
	}
	got := readChecks(in)
	if diff := cmp.Diff(want, got); diff != "" || in.err != nil {
		t.Fatalf("%v\n%s", in.err, diff)
	}
	if checks, err := analysis.NewChecks(nil, got...); len(checks) != 5 || err != nil {
		t.Errorf("got %d checks, %v", len(checks), err)
	}
}
