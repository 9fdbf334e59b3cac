//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/internal/metrics/hostedtest"
	"github.com/canary-step/canary-step/test/harness"
)

// smokeTest sends the canary's Service one request. The lab has no DNS and no image with a shell, so it finds the
// Service by its variables and runs the node's bash.
const smokeTest = `apiVersion: batch/v1
kind: Job
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 0
      volumes: [{name: usr, hostPath: {path: /usr}}, {name: lib, hostPath: {path: /lib}}, {name: lib64, hostPath: {path: /lib64}}]
      containers:
        - name: smoke
          image: %q
          volumeMounts:
            - {name: usr, mountPath: /usr, readOnly: true}
            - {name: lib, mountPath: /lib, readOnly: true}
            - {name: lib64, mountPath: /lib64, readOnly: true}
          env: [{name: SHOP_TOKEN, value: in-the-manifest}]
          command: [/usr/bin/bash, -ec]
          args:
            - |
              service=<<.CanaryService>>; service=${service^^}; host=${service//-/_}_SERVICE_HOST; port=${service//-/_}_SERVICE_PORT
              exec 3<>/dev/tcp/${!host}/${!port}
              printf 'GET / HTTP/1.0\r\n\r\n' >&3
              read -r _ status _ <&3
              echo "<<.CanaryService>> answered $status to $SHOP_TOKEN"
              [[ $status == 200 ]] || exit 7
`

// verifyByJob returns a line that runs the smoke test, and the report that it writes.
func (r *rig) verifyByJob(manifest string) (line, report string) {
	job, report := filepath.Join(r.t.TempDir(), "job.yaml"), filepath.Join(r.t.TempDir(), "report.xml")
	r.must(os.WriteFile(job, fmt.Appendf(nil, manifest, harness.Image("v1")), 0o600))
	return "verify --release r1 --interval 500ms --duration 3m --settle 0s --job " + job + " --report " + report, report
}

func (r *rig) reportHas(path, text string) {
	r.t.Helper()
	report, err := os.ReadFile(path)
	if r.must(err); !strings.Contains(string(report), text) {
		r.t.Errorf("the report lacks %q:\n%s", text, report)
	}
}

func (r *rig) jobs(want int) harness.Condition {
	return func(ctx context.Context) error {
		jobs, err := r.Kube.BatchV1().Jobs(r.Namespace).List(ctx, metav1.ListOptions{})
		if err == nil && len(jobs.Items) != want {
			err = fmt.Errorf("there are %d Jobs, not %d", len(jobs.Items), want)
		}
		return err
	}
}

func (r *rig) noJobPods(ctx context.Context) error {
	pods, err := r.Kube.CoreV1().Pods(r.Namespace).List(ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel})
	if err == nil && len(pods.Items) > 0 {
		err = fmt.Errorf("pod %s is left", pods.Items[0].Name)
	}
	return err
}

func TestJobPassesAGoodVersion(t *testing.T) {
	r := deploy(t, harness.NewFixture(1))
	r.release("50")
	misspelt, _ := r.verifyByJob(strings.Replace(smokeTest, "command:", "comand:", 1))
	r.says(r.fails(exitInvalid, misspelt), "unknown field")

	line, report := r.verifyByJob(smokeTest)
	r.wait(r.startWith(harness.Fault{At: func(w harness.Write) bool { return w.Resource == "jobs" }, Do: harness.KillAfter}, line))
	equal(t, "verdict", r.step(line).Verdict, "pass")
	r.reportHas(report, "-canary answered 200 to ***")
	r.wroteNothing(r.step(line))
	r.now(r.jobs(1))
	r.end("finalize", "succeeded", "v2")
	r.now(r.jobs(0))
	r.await(r.noJobPods)
}

func TestJobCutsABadVersion(t *testing.T) {
	r := deploy(t, harness.NewFixture(1))
	r.release("50", env("ERROR_RATE", "1"))
	line, report := r.verifyByJob(smokeTest)
	failed := r.fails(exitFailed, line)
	r.says(failed, "container smoke exited with 7")
	equal(t, "weight", failed.Weight, 0)
	equal(t, "the log's tail is printed", strings.Contains(failed.Stderr, "-canary answered 500 to ***"), true)
	r.reportHas(report, "-canary answered 500 to ***")
	r.fails(exitFailed, line)
	r.now(r.jobs(1))
	r.end("abort", "aborted", "v1")
	r.now(r.jobs(0))
	r.await(r.noJobPods)
}

func TestJobWithASecretShowsNoLog(t *testing.T) {
	const secret = "in-a-secret"
	r := deploy(t, harness.NewFixture(1))
	r.must(r.Create(t.Context(), &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: "smoke"}, StringData: map[string]string{"a": secret},
	}))
	r.release("50", env("ERROR_RATE", "1"))
	line, report := r.verifyByJob(strings.Replace(smokeTest, "value: in-the-manifest", "valueFrom: {secretKeyRef: {name: smoke, key: a}}", 1))
	failed := r.fails(exitFailed, line+" --on-fail abort")
	r.reportHas(report, "the log is not shown")
	text, err := os.ReadFile(report)
	r.must(err)
	equal(t, "the secret is shown", strings.Contains(failed.Stdout+failed.Stderr+string(text), secret), false)
	r.now(r.jobs(0), r.Clean(), r.Done("v1"))
	r.await(r.noJobPods)
}

// runByHostedCounts starts a plan in which 10 of the stable pods' 1,000 requests a second fail. The counts are the
// stand-in's, so this shows the way from a plan and the binary's variables to a verdict.
func (r *rig) runByHostedCounts(canaryErrors float64) *harness.Process {
	stable := r.revision("v1")
	server := hostedtest.Start(r.t, time.Second, func(query string, _ time.Time) (float64, bool) {
		if strings.Contains(query, "errors") {
			return map[bool]float64{true: 10, false: canaryErrors}[strings.Contains(query, stable)], true
		}
		return 1000, true
	})
	plan := filepath.Join(r.t.TempDir(), "plan.yaml")
	r.must(os.WriteFile(plan, []byte(`{workload: `+r.Workload+`, settle: 0s, steps: [{weight: 50, verify: true}], verify: {
  source: datadog, sourceBucket: 1s, sourceDelay: 1s, interval: 1s, warmUp: 0s, minDuration: 2s, duration: 60s,
  requests: "sum:requests{revision:<<.CanaryRevision>>}.as_count()",
  errors: "sum:errors{revision:<<.CanaryRevision>>}.as_count()"}}`), 0o600))
	command := r.command("run --plan " + plan + image("v2"))
	command.Env = hostedtest.Env(server.URL)
	return r.start(command)
}

func TestHostedCountsPassAGoodVersion(t *testing.T) {
	r := simulate(t, harness.NewFixture(2))
	equal(t, "verdict", r.exits(0, r.runByHostedCounts(8)).Verdict, "pass")
	r.now(r.Clean(), r.Done("v2"))
}

func TestHostedCountsCutABadVersion(t *testing.T) {
	r := simulate(t, harness.NewFixture(2))
	r.says(r.exits(exitFailed, r.runByHostedCounts(300)), "30% of its requests failed")
	r.now(r.Clean(), r.Done("v1"))
}
