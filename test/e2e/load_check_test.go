//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/canary-step/canary-step/test/harness"
)

// The risk is such that chance does not fail these tests, and the margin such that a pass is quick.
const loadCheck = "verify --interval 1s --warm-up 1s --min-duration 2s --duration 90s --alpha 0.001 --load-rate 40 --load-path " + harness.Path

// unscraped is an app of which Prometheus knows nothing.
func unscraped(replicas int32) harness.Fixture {
	fixture := harness.NewFixture(replicas)
	fixture.Deployment.Spec.Template.Annotations = nil
	return fixture
}

func unscrapedTemplate(settings ...corev1.EnvVar) corev1.PodTemplateSpec {
	template := harness.Template("v2", settings...)
	template.Annotations, template.Spec.Containers[0].ReadinessProbe = nil, harness.Probe()
	return template
}

// throttleLoad refuses every third request to a pod, as a busy API server would.
func throttleLoad() func(harness.Request) harness.Trouble {
	n := 0
	return func(request harness.Request) harness.Trouble {
		if strings.Contains(request.Path, "/proxy/") {
			if n++; n%3 == 0 {
				return harness.Throttle
			}
		}
		return harness.NoTrouble
	}
}

func TestLoadCheckPromotesAHealthyServiceWithLittleTraffic(t *testing.T) {
	r := deploy(t, unscraped(2))
	traffic := r.load(2)
	release := " --manifest " + r.manifest(unscrapedTemplate())
	plan := func(keys string) string {
		return r.planFile("style: surge\nsteps: [{weight: 50, verify: {loadPath: " + harness.Path + ", " + keys + "}}]")
	}
	r.warns(r.step("check"+release+plan("loadRate: 2")), `needs about 2\d minutes to pass, at 2 requests a second`)
	result := r.planPromoted(r.start(r.command("run" + release + plan("loadRate: 40, margin: 2x+10%, alpha: 0.001, warmUp: 1s, minDuration: 2s, interval: 1s"))))
	equal(t, "verdict", result.Verdict, "pass")
	equal(t, "it says what it judged", matches("judged only its own requests: GET "+harness.Path, result.Stderr), true)
	r.lostNothing(traffic)
}

// surgeUnscraped starts one pod of v2 in surge style.
func (r *rig) surgeUnscraped(flags string, settings ...corev1.EnvVar) {
	r.t.Helper()
	r.step("scale-batch --release r1 --style surge --replicas 1 "+flags, "-f", r.manifest(unscrapedTemplate(settings...)))
}

func TestLoadCheckCutsAnErringCanary(t *testing.T) {
	const secret = "hunter22"
	r := deploy(t, unscraped(1))
	r.surgeUnscraped("--weight 20", env("ERROR_RATE", "0.3"))
	r.says(r.fails(exitInvalid, loadCheck+" --load-port 8099"), "refuse connections to port 8099")

	// The app answers with the headers that it got.
	report := filepath.Join(t.TempDir(), "report.html")
	line := loadCheck + "?key=" + secret + " --load-header Cookie=" + secret + " --report " + report
	result := r.exits(exitFailed, r.startIn(throttleLoad(), line))
	r.says(result, `of its requests failed \(\d+ of \d+\), against 0% for stable`, "GET "+harness.Path+" answered 500")
	r.now(r.Unweighted())
	r.wroteNothing(r.fails(exitFailed, line))
	page, err := os.ReadFile(report)
	r.must(err)
	told := result.Stdout + result.Stderr + string(page)
	for _, write := range result.Writes {
		told += string(write.Body)
	}
	equal(t, "the credential is in the output, the report or a write", strings.Contains(told, secret), false)
}

func TestLoadCheckRollsBackASlowCanaryThatHasNoRoute(t *testing.T) {
	fixture := unscraped(1)
	fixture.Route = nil
	r := deploy(t, fixture)
	r.surgeUnscraped("", env("LATENCY", "500ms"))
	r.says(r.fails(exitFailed, loadCheck), "were much slower", "rolled back")
	r.now(r.Unpinned(), r.Done("v1"))
}

func TestLoadCheckCutsASlowCanary(t *testing.T) {
	r := deploy(t, unscraped(1))
	r.release("20", env("LATENCY", "500ms"))
	r.says(r.fails(exitFailed, loadCheck), "were much slower", "GET "+harness.Path+" was slow")
	r.now(r.Unweighted())
}

// If the API server sent dropped requests again, about 2% would show, and could not fail.
func TestLoadCheckCutsACanaryThatDropsConnections(t *testing.T) {
	r := deploy(t, unscraped(1))
	r.release("20", env("DROP_RATE", "0.15"))
	result, err := r.Run(t.Context(), r.command(loadCheck+" --margin 10% --fail-margin 3%")) // With no proxy between, it has HTTP/2.
	r.must(err)
	equal(t, "exit", result.Exit, exitFailed)
	r.says(result, `got no answer \(EOF\)`)
	r.now(r.Unweighted())
}

func TestLoadCheckIsRefusedUnderTheFirstRole(t *testing.T) {
	r := simulate(t, harness.NewFixture(1))
	r.administer("replace -f", filepath.Join(r.Root, "test/e2e/testdata/first-role.yaml"))
	r.await(r.Permitted("list", "policy", "poddisruptionbudgets", false))
	r.says(r.fails(exitInvalid, "run"+image("v2")+r.planFile("steps: [{weight: 50, verify: {loadPath: /}}]")), "get pods/proxy")
	r.step("scale-batch --replicas 1" + image("v2"))
	r.says(r.fails(exitInvalid, loadCheck), "get pods/proxy")
	equal(t, "verdict with no load check", r.step("verify --duration 1s").Verdict, "pass")
}

func TestLoadCheckCutsAHangingCanary(t *testing.T) {
	r := deploy(t, unscraped(1))
	r.release("20", env("LATENCY", "12s"))
	r.says(r.fails(exitFailed, loadCheck), "no answer within 10s")
	r.now(r.Unweighted())
}

func TestAnInconclusiveRunAsksAPerson(t *testing.T) {
	r := deploy(t, harness.NewFixture(1))
	r.release("20")
	run, _ := r.startPlan(" --release r1" + r.planFile(
		"steps: [{replicas: 1, weight: 20, verify: {loadPath: "+harness.Path+", loadRate: 40, warmUp: 1s, duration: 4s, alpha: 0.001, onInconclusive: approve}}]"))
	r.await(func(context.Context) error {
		if place := r.planPlace(); !strings.HasPrefix(place.Gate, "inconclusive-") {
			return fmt.Errorf("want the gate of an inconclusive verification, got %+v", place)
		}
		return nil
	})
	r.now(r.Weight(20))
	r.step("approve --gate " + r.planPlace().Gate)
	result := r.planPromoted(run)
	equal(t, "it says what the data shows", matches(`at most [\d.]+% errors with 99.9% confidence`, result.Stderr), true)
}
