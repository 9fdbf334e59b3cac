package rollout

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/reconcile"
)

// JobLabel marks the Job of a check, and names its workload.
const JobLabel = names.Prefix + "check-of"

// Jobs is the type of the Jobs that checks run.
var Jobs = kube.NewType("batch", "v1", "jobs", "Job")

// removeJobs deletes the Jobs of the release's checks. Their permissions are optional, so a refusal holds up no ending.
func removeJobs(ctx context.Context, snap *reconcile.Snapshot) (move kube.Move, err error) {
	query := kube.Query{Type: Jobs, Namespace: snap.Ref.Namespace, Selector: JobLabel + "=" + names.Label(snap.Ref.ID())}
	jobs, err := kube.List[kube.Object](ctx, snap.View, query)
	if apierrors.IsForbidden(err) {
		return move, nil
	}
	for _, job := range jobs {
		if job.GetDeletionTimestamp() == nil {
			move.Changes = append(move.Changes, kube.Delete(Jobs, job, "deleted, since the release has ended")...)
		}
	}
	if move.Done() {
		return move, err
	}
	missing, err := snap.View.Missing(ctx, snap.Ref.Namespace, []kube.Need{{Type: Jobs, Verbs: []string{"delete"}}})
	if len(missing) > 0 {
		snap.Warnf("the Jobs with the label %s are left, for lack of the permission to %s", query.Selector, strings.Join(missing, ", "))
		return kube.Move{}, nil
	}
	return move, err
}
