package steps_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/deploy"
	"github.com/canary-step/canary-step/test/memory"
)

const smokeJob = `{apiVersion: batch/v1, kind: Job, metadata: {name: smoke}, spec: {ttlSecondsAfterFinished: 0,
  template: {metadata: {labels: {role: test}}, spec: {containers: [{name: test, image: smoke, args: ["cat <<EOF <<.CanaryService>>"]}]}}}}`

// jobRig stands in for the Job controller.
type jobRig struct {
	*testing.T
	*memory.Cluster
	verify string
	// names are those of the Jobs that were ever made.
	names []string
}

func withJob(t *testing.T, app memory.App, test func(*jobRig)) {
	memory.Test(t, app, func(t *testing.T, c *memory.Cluster) {
		c.Serve(batchv1.SchemeGroupVersion.WithKind("Job"), "jobs")
		r := &jobRig{T: t, Cluster: c, verify: "verify --release a --interval 30s --job " + c.File("job.yaml", smokeJob)}
		c.OnWrite(func(before, after memory.Object) {
			if before == nil && after != nil && strings.Contains(after.GetName(), "-check-") {
				r.names = append(r.names, after.GetName())
			}
		})
		test(r)
	})
}

func (r *jobRig) jobs() (live []memory.Object) {
	for _, name := range r.names {
		if job := r.Custom(batchv1.SchemeGroupVersion.WithKind("Job"), name); job != nil {
			live = append(live, job)
		}
	}
	return live
}

// finish ends the newest Job.
func (r *jobRig) finish(condition batchv1.JobConditionType) {
	job := r.Custom(batchv1.SchemeGroupVersion.WithKind("Job"), r.names[len(r.names)-1])
	count := map[batchv1.JobConditionType]string{batchv1.JobComplete: "succeeded", batchv1.JobFailed: "failed"}[condition]
	job.Object["status"] = map[string]any{count: int64(1), "conditions": []any{map[string]any{"type": string(condition), "status": string(metav1.ConditionTrue)}}}
	r.SetStatus(job)
}

func (r *jobRig) leftNothing(made int) {
	r.Helper()
	if len(r.names) != made || len(r.jobs()) > 0 || len(r.Traces()) > 0 {
		r.Errorf("of the Jobs %q, %d are left, and the traces %q", r.names, len(r.jobs()), r.Traces())
	}
}

func toJobs(method string) func(memory.Write) bool {
	return func(w memory.Write) bool { return w.Resource == "jobs" && w.Method == method }
}

func TestAJobRunsOnceAStageAndGoesWithEveryEnding(t *testing.T) {
	for _, ending := range []string{
		"finalize", "abort", "finalize --outcome hand-back", "scale-batch --release b --supersede --replicas 1 --image " + memory.Image("v3"),
	} {
		for app, style := range map[memory.App]string{deployment: "", statefulSet: "", {Replicas: 4}: " --style surge"} {
			withJob(t, app, func(r *jobRig) {
				r.Must(0, start+style)
				for _, weight := range []string{"20", "30"} {
					r.Must(0, "set-weight --weight "+weight)
					process := r.Start(r.verify, memory.Fault{})
					if process.EndsWithin(90 * time.Second) {
						r.Fatalf("it did not wait for the Job: %+v", process.Wait())
					}
					if r.finish(batchv1.JobComplete); !process.EndsWithin(31*time.Second) || process.Wait().Exit != 0 {
						r.Fatalf("it did not pass with the Job: %+v", process.Wait())
					}
					if again := r.Must(0, r.verify); len(again.Accepted()) > 0 {
						r.Errorf("a rerun wrote %v", again.Writes)
					}
				}
				line, supersedes := ending, strings.Contains(ending, "supersede")
				if supersedes {
					line += style
				}
				r.Start(line, memory.Fault{At: toJobs("DELETE"), Do: memory.KillAfter}).Wait()
				if r.Must(0, line); supersedes && len(r.jobs()) == 0 {
					r.Must(0, "abort")
				}
				r.leftNothing(2)
			})
		}
	}
}

func TestAJobsFailureIsNotRetried(t *testing.T) {
	withJob(t, deployment, func(r *jobRig) {
		r.Must(0, start)
		killed := r.Start(r.verify, memory.Fault{At: toJobs("POST"), Do: memory.KillAfter}).Wait()
		var job batchv1.Job
		if err := json.Unmarshal(killed.Writes[len(killed.Writes)-1].Body, &job); err != nil {
			r.Fatal(err)
		}
		if pod := job.Spec.Template.Spec; *job.Spec.BackoffLimit != 0 || job.Spec.TTLSecondsAfterFinished != nil || pod.RestartPolicy != "Never" ||
			pod.Containers[0].Args[0] != "cat <<EOF "+memory.Name+"-canary" {
			r.Errorf("the Job is %+v", job.Spec)
		}
		r.Must(12, r.verify+" --duration 20s")
		r.finish(batchv1.JobFailed)
		r.Start(r.verify, memory.Fault{At: memory.Nth(1), Do: memory.KillBefore}).Wait()
		r.Must(11, r.verify+" --on-fail keep")
		r.Delete(r.jobs()[0])
		r.Must(11, r.verify)
		if traffic := r.Traffic("v2"); traffic != "" {
			r.Errorf("the new pods still get %s", traffic)
		}
		r.Must(0, "abort")
		r.leftNothing(1)
	})
}

func TestAJobThatIsCreatedAfterTheAbortIsTakenBack(t *testing.T) {
	withJob(t, deployment, func(r *jobRig) {
		r.Must(0, start)
		stalled := r.Start(r.verify, memory.Fault{At: toJobs("POST"), Do: memory.Hold})
		time.Sleep(10 * time.Second)
		r.Must(0, "abort")
		if stalled.Release(); stalled.Wait().Exit != 13 {
			r.Errorf("got %+v", stalled.Wait())
		}
		r.leftNothing(1)
	})
}

func TestOnlyAJobNeedsThePermissionsForJobs(t *testing.T) {
	for _, ending := range []string{"abort", "finalize", "finalize --outcome hand-back"} {
		withJob(t, deployment, func(r *jobRig) {
			rules, err := memory.Rules(deploy.Role)
			if err != nil {
				r.Fatal(err)
			}
			r.SetRole(slices.DeleteFunc(rules, func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.Resources, "jobs") || slices.Contains(rule.Resources, "pods/log")
			}))
			r.Must(0, start)
			if refused := r.Must(10, r.verify); !strings.Contains(refused.Stderr, "create jobs.batch") || len(refused.Writes) > 0 {
				r.Errorf("got %+v", refused)
			}
			r.Must(0, "verify")
			if ended := r.Must(0, ending); strings.Contains(ended.Stderr, "Job") {
				r.Errorf("%s says %s", ending, ended.Stderr)
			}
			r.leftNothing(0)
		})
	}
}

func TestAJobThatStillRunsGoesWithItsRelease(t *testing.T) {
	for _, end := range []func(*jobRig){
		func(r *jobRig) { r.Must(0, "abort") },
		func(r *jobRig) { time.Sleep(time.Hour); r.Must(0, "sweep") },
		func(r *jobRig) {
			r.Delete(memory.Get[*corev1.ConfigMap](r.Cluster, memory.RecordName(memory.Deployment)))
			r.Must(0, "abort")
		},
	} {
		withJob(t, deployment, func(r *jobRig) {
			r.Must(0, start+" --ttl 5m")
			r.Must(12, r.verify+" --duration 20s")
			end(r)
			r.leftNothing(1)
		})
	}
}

// Checks run side by side, and the log is for one goroutine. So a Job's log comes after the measurement that found it.
func TestAJobsLogIsPrintedByTheStep(t *testing.T) {
	withJob(t, deployment, func(r *jobRig) {
		r.Must(0, start)
		r.Must(12, r.verify+" --duration 20s")
		r.Create(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "smoke", Labels: map[string]string{batchv1.ControllerUidLabel: string(r.jobs()[0].GetUID())}},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "test", Image: "smoke", EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{}}},
			}}},
		})
		r.Settle()
		r.finish(batchv1.JobFailed)
		log := r.Must(11, r.verify).Stderr
		if before, _, printed := strings.Cut(log, "job | the log is not shown"); !printed || !strings.Contains(before, "VERDICT") {
			r.Errorf("the log is:\n%s", log)
		}
	})
}

func TestAnUnfitJobIsRefusedBeforeTheReleaseStarts(t *testing.T) {
	for says, edit := range map[string][2]string{
		"could complete after a failure": {"ttlSecondsAfterFinished: 0", "backoffLimit: 2"},
		"any restartPolicy but Never":    {"image: smoke", "image: smoke, restartPolicy: OnFailure"},
		"would run nothing":              {"ttlSecondsAfterFinished: 0", "completions: 0"},
		"have the labels of deployment":  {"role: test", "app: " + memory.Name},
		"is for namespace other":         {"name: smoke}", "namespace: other}"},
		"unknown placeholder":            {"CanaryService", "Canary"},
	} {
		withJob(t, deployment, func(r *jobRig) {
			job := r.File("unfit.yaml", strings.Replace(smokeJob, edit[0], edit[1], 1))
			plan := r.File("plan.yaml", "{workload: deployment/"+memory.Name+", steps: [{weight: 20, verify: {job: '"+job+"'}}]}")
			if refused := r.Must(10, "run --plan "+plan+" --image "+memory.Image("v2")); !strings.Contains(refused.Stderr, says) || len(refused.Writes) > 0 {
				r.Errorf("got %+v, want %q", refused, says)
			}
		})
	}
}
