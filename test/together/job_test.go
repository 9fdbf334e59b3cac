package together

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/canary-step/canary-step/test/memory"
)

func TestEachWorkloadRunsItsOwnJob(t *testing.T) {
	const plan = `steps: [{weight: 50, verify: {job: "{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: [{name: test, image: smoke}]}}}}"}}]`
	kind := batchv1.SchemeGroupVersion.WithKind("Job")
	for failing, want := range map[string]struct {
		exit int
		tag  string
	}{"none": {0, "v2"}, web: {11, "v1"}} {
		inShop(t, func(s shop) {
			s.Serve(kind, "jobs")
			created := make(chan string, 10)
			s.OnWrite(func(before, after memory.Object) {
				if before == nil && after != nil && strings.Contains(after.GetName(), "-check-") {
					created <- after.GetName()
				}
			})
			var jobs []string
			run := s.Start(s.line(planWith(plan)), memory.Fault{})
			for !run.EndsWithin(time.Second) {
				for len(created) > 0 {
					job := s.Custom(kind, <-created)
					job.Object["status"] = map[string]any{"succeeded": int64(1), "conditions": []any{map[string]any{"type": "Complete", "status": "True"}}}
					if jobs = append(jobs, job.GetName()); strings.HasPrefix(job.GetName(), failing) {
						job.Object["status"] = map[string]any{"failed": int64(1)}
					}
					s.SetStatus(job)
				}
			}
			s.ends(run, want.exit)
			if s.allRun(want.tag); len(jobs) != len(names()) {
				s.t.Errorf("the Jobs were %q", jobs)
			}
			for _, name := range jobs {
				if s.Custom(kind, name) != nil {
					s.t.Errorf("Job/%s is left", name)
				}
			}
		})
	}
}
