//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/canary-step/canary-step/pkg/steps"
	"github.com/canary-step/canary-step/test/harness"
)

func TestPeopleHearOfARelease(t *testing.T) {
	r := simulate(t, harness.NewFixture(2))
	posts := make(chan steps.Notice, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var notice steps.Notice
		if request.URL.Path != "/hook" || json.NewDecoder(request.Body).Decode(&notice) != nil {
			http.NotFound(w, request)
			return
		}
		posts <- notice
	}))
	defer server.Close()
	line := " --release r1 --notify " + server.URL + "/hook --notify slack=" + server.URL + "/s3cret" + image("v2") +
		r.planFile("steps: [{weight: 50, verify: {duration: 1s}, approve: true}]\n")
	r.says(r.fails(exitInvalid, "run --notify hooks.example.com/s3cret"+line), "--notify number 1 is not an HTTP URL")

	run, _ := r.startPlan(line)
	r.await(r.atPlanGate("step-1"))
	equal(t, "the first two posts", (<-posts).Event+" "+(<-posts).Outcome, "started pass")
	approval := <-posts
	answered, err := r.Run(t.Context(), harness.Command{Args: strings.Fields(approval.Commands[0])[1:]})
	r.must(err)
	equal(t, "exit of the posted command", answered.Exit, 0)
	result := r.exits(0, run)
	r.warns(result, "was not told.*404")
	equal(t, "the credential is in the output", strings.Contains(result.Stdout+result.Stderr, "s3cret"), false)
	equal(t, "the last post", (<-posts).Outcome, "succeeded")

	r.step("run" + line)
	r.warns(r.step("abort --notify no-url"), "not an HTTP URL")
	equal(t, "further posts", len(posts), 0)
}
