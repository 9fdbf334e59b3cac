package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/pkg/steps"
)

func TestBadOwnerInputReachesNoCluster(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	t.Chdir(r.dir)
	r.write("web.yaml", "kind: Deployment")
	r.write("broken.yaml", "kind: Secret\ndata: {a: *hush}")
	for _, c := range []struct{ keys, line, want string }{
		{"", "run --manifest web.yaml --helm-release web.yaml", "replace each other"},
		{"", "run --helm-release web.yaml", "not a whole record"},
		{"", "run --helm-release absent", "key release of Helm's Secret"},
		{"promote: [/bin/true]", "run --promotion canary-step", "the plan's is owner"},
		{"promote: [/bin/true, <<.Image>>]", "run --manifest web.yaml", "Give --image once"},
		{"promote: [/bin/true, <<.Image>>]", "run --image a=b --image c=d", "Give --image once"},
		{"promote: [./absent]", "run --image a", "promote cannot run"},
		{"deliver: {command: [/bin/true], onAbort: [./absent]}", "run", "onAbort cannot run"},
		{"deliver: [/bin/true]", "run --promotion owner", "comes through the hold"},
		{"deliver: [/bin/true]", "run --with-config", "comes through the hold"},
		{"manifest: absent.yaml", "run", "the plan's manifest: open absent.yaml"},
		{"manifest: [./absent]", "run", "manifest cannot run"},
		{"manifest: [/bin/true]", "run", "manifest is empty"},
		{"manifest: [/bin/true, <<.Image>>]", "check", "Give --image once"},
		{"manifest: [/bin/cat, broken.yaml, absent]", "check", "manifest failed: /bin/cat: exit status 1"},
		{"manifest: [/bin/cat, broken.yaml]", "run", "the output of /bin/cat:2: an alias"},
		{"manifest: [/bin/sleep, 60]", "run --timeout 50ms", "not printed within 50ms"},
	} {
		r.write("plan.yaml", smallPlan+c.keys)
		got := r.run(c.line + " --plan plan.yaml")
		if r.expect(got, 10, c.want); r.requests.Load() > 0 || strings.Contains(got.stdout+got.stderr, "hush") {
			t.Errorf("%s with %s reached the cluster, or showed a Secret: %+v", c.line, c.keys, got)
		}
	}
}

func TestWhatTheImageMeansToAPlan(t *testing.T) {
	r := newRig(t, http.StatusNotFound)
	t.Chdir(r.dir)
	r.write("flag.yaml", "kind: Flag")
	r.write("key.yaml", "kind: Key")
	from := func(kind string) []map[string]any { return []map[string]any{{"kind": kind}} }
	for _, c := range []struct {
		keys, image, manifest string
		want                  steps.Source
		text                  string
		rendered              bool
	}{
		{keys: "", image: "web=app:2", want: steps.Source{Images: []string{"web=app:2"}}, text: "app:2"},
		{keys: "manifest: key.yaml", image: "app:2", want: steps.Source{Images: []string{"app:2"}, Manifest: from("Key")}, text: "app:2"},
		{keys: "manifest: [helm]", image: "app:2", want: steps.Source{Images: []string{"app:2"}}, text: "app:2", rendered: true},
		{keys: "manifest: [helm, <<.Image>>]", image: "2.0", text: "2.0", rendered: true},
		{keys: "manifest: [helm, <<.Image>>]", image: "app:2", manifest: "flag.yaml", want: steps.Source{Images: []string{"app:2"}, Manifest: from("Flag")}, text: "app:2"},
	} {
		file, err := plan.Parse("plan.yaml", []byte(smallPlan+"promote: [helm, <<.Image>>]\n"+c.keys))
		if err != nil {
			t.Fatal(err)
		}
		in := inputOf(plan.Args{{Name: "image", Value: c.image}, {Name: "manifest", Value: c.manifest}})
		in.command = command.Named("run")
		source, text := planSource(in, file, nil)
		if in.err != nil || !cmp.Equal(source, c.want) || text != c.text || file.Manifest.Program.Given() != c.rendered {
			t.Errorf("%+v: got %+v, %q, %v", c, source, text, in.err)
		}
	}
}

func TestStatusShowsHoldsAndOwners(t *testing.T) {
	for _, c := range []struct {
		result     steps.Result
		one, among string
	}{
		{steps.Result{Held: true}, "a new template would wait", "held"},
		{steps.Result{Held: true, HeldImages: []string{"web=app:2", "proxy=proxy:1"}}, "waits, with web=app:2, proxy=proxy:1", "template-waits"},
		{steps.Result{Promotion: "owner"}, "by the owner's next apply", "owner-promotes"},
		{steps.Result{Unverified: true}, "no release verified", "unverified"},
	} {
		var one, all strings.Builder
		printStatus(&one, c.result)
		printAll(&all, steps.Result{Workloads: []steps.Result{c.result}})
		if !strings.Contains(one.String(), c.one) || !strings.HasSuffix(all.String(), " "+c.among+"\n") {
			t.Errorf("%+v: got\n%s%s", c.result, &one, &all)
		}
	}
}
