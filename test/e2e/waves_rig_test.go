//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/canary-step/canary-step/test/harness"
)

// wavesRig is an app in the lab's cluster, which is the target home, and three in the second cluster. The context down
// leads to a port on which nothing listens.
type wavesRig struct {
	*rig
	apps     map[string]*harness.App
	contexts *api.Config
	// bad, while it is set, fails the canary of the target eu-2.
	bad   atomic.Bool
	judge string
}

func withSecondCluster(r *rig) *wavesRig {
	r.t.Helper()
	w := &wavesRig{rig: r, apps: map[string]*harness.App{"home": r.App}}
	second, err := r.SecondCluster()
	r.must(err)
	for _, target := range []string{"eu-1", "eu-2", "us"} {
		app, err := second.Deploy(r.t.Context(), target, harness.Unrouted(2))
		r.must(err)
		r.t.Cleanup(func() { r.must(app.Remove(r.t.Context())) })
		w.apps[target] = app
	}
	w.judge = (&chartRig{rig: r}).serve(func(answer http.ResponseWriter, request *http.Request) {
		var asked struct{ Namespace string }
		if json.NewDecoder(request.Body).Decode(&asked) != nil || w.bad.Load() && asked.Namespace == w.apps["eu-2"].Namespace {
			http.Error(answer, "the smoke test failed", http.StatusUnprocessableEntity)
		}
	})
	listener, err := new(net.ListenConfig).Listen(r.t.Context(), "tcp", labAddress+":0")
	r.must(err)
	r.must(listener.Close())
	w.contexts = harness.Contexts(w.apps)
	w.contexts.Clusters["down"] = &api.Cluster{Server: "https://" + listener.Addr().String()}
	w.contexts.Contexts["down"] = &api.Context{Cluster: "down", AuthInfo: "us", Namespace: "shop"}
	return w
}

// plan has three waves, and more keys for the second. It returns the flag --plan.
func (w *wavesRig) plan(second string) string {
	return w.planFile(fmt.Sprintf(`# It costs $$5, or $HOME.
name: web
steps: [{replicas: 1, verify: true}]
verify: {webhook: %q, minDuration: 1s, duration: 1m, interval: 1s}
onFail: undo
waves:
  - {name: first, targets: [home], bake: 2s}
  - {name: eu, targets: [eu-1, eu-2], %s}
  - {name: rest, targets: [us, down], parallel: 1}
`, w.judge, second))
}

// kubeconfig writes the contexts to a file.
func (w *wavesRig) kubeconfig() string {
	file := filepath.Join(w.Dir, "fleet.kubeconfig")
	w.must(clientcmd.WriteToFile(*w.contexts, file))
	return file
}

// begin starts a command that has all the contexts.
func (w *wavesRig) begin(line string) *harness.Process {
	w.t.Helper()
	process, err := w.Start(w.t.Context(), harness.Command{Args: strings.Fields(line), Env: []string{"KUBECONFIG=" + w.kubeconfig(), "PATH=" + os.Getenv("PATH")}})
	w.must(err)
	return process
}

// run checks the versions of home, eu-1, eu-2 and us, and that no release has left a canary or a pin there.
func (w *wavesRig) run(versions ...string) {
	w.t.Helper()
	for i, target := range []string{"home", "eu-1", "eu-2", "us"} {
		w.now(w.apps[target].Done(versions[i]), w.apps[target].Unpinned())
	}
	w.now(w.Clean())
}

func (w *wavesRig) shows(text string, patterns ...string) {
	w.t.Helper()
	for _, pattern := range patterns {
		if !matches(pattern, text) {
			w.t.Errorf("want %q in:\n%s", pattern, text)
		}
	}
}
