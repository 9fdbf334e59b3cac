package verification

import (
	"context"
	"errors"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/rollout"
	"github.com/canary-step/canary-step/pkg/analysis"
)

// JobNeeds are the permissions that only a check with a Job takes.
func JobNeeds() []kube.Need {
	return []kube.Need{{Type: rollout.Jobs, Verbs: []string{"get", "list", "create", "delete"}}, {Type: kube.PodLogs, Verbs: []string{"get"}}}
}

// tryJobs has the server judge the checks' Jobs.
func tryJobs(ctx context.Context, snap *reconcile.Snapshot, jobs []*analysis.Job, subject analysis.Subject) error {
	if len(jobs) == 0 {
		return nil
	}
	if err := snap.Require(ctx, snap.Ref.Namespace, JobNeeds()...); err != nil {
		return err
	}
	for _, job := range jobs {
		move, err := addJob(ctx, snap, job, subject)
		if err == nil && !move.Done() {
			_, err = snap.View.Try(ctx, move.Changes[0])
		}
		if err != nil && !errors.Is(err, kube.ErrStale) {
			return err
		}
	}
	return nil
}

// addJob proposes a check's Job, unless an earlier run has created it.
func addJob(ctx context.Context, snap *reconcile.Snapshot, job *analysis.Job, subject analysis.Subject) (kube.Move, error) {
	if live, err := snap.View.Get(ctx, rollout.Jobs.Ref(snap.Ref.Namespace, jobName(snap, job))); live != nil || err != nil {
		return kube.Move{}, err
	}
	obj, err := buildJob(ctx, snap, job, subject)
	if err != nil {
		return kube.Move{}, err
	}
	snap.Record.Marker().Put(obj)
	return kube.Move{Changes: kube.Create(rollout.Jobs, obj, "created for check "+job.Name)}, nil
}

// startJobs creates the Jobs that an earlier run has not, and lets the checks follow them.
func startJobs(ctx context.Context, loop *reconcile.Loop, config *rest.Config, jobs []*analysis.Job) error {
	if err := tryJobs(ctx, loop.Last, jobs, SubjectOf(loop.Last)); err != nil {
		return err
	}
	for _, job := range jobs {
		follower, err := newFollower(config)
		if err != nil {
			return err
		}
		job.Follow = follower.look
		err = rollout.Advance(ctx, loop, func(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
			follower.ref = rollout.Jobs.Ref(snap.Ref.Namespace, jobName(snap, job))
			return addJob(ctx, snap, job, SubjectOf(snap))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// logFailedJobs prints the end of the log of each Job that has failed.
func logFailedJobs(loop *reconcile.Loop, findings []analysis.Finding) {
	for _, finding := range findings {
		if finding.Verdict != analysis.Fail {
			continue
		}
		for line := range strings.Lines(finding.Log) {
			loop.Logf("%s | %s", finding.Check, strings.TrimSpace(line))
		}
	}
}
