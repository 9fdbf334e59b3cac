package steps

import (
	"fmt"
	"reflect"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/route"
	"github.com/canary-step/canary-step/pkg/workload"
)

// TrafficMode says whether new pods get traffic as soon as they are ready.
type TrafficMode string

const (
	// Isolate gives new pods only the traffic that a traffic step sends them.
	Isolate TrafficMode = "isolate"
	// Share lets the Services spread traffic over all pods.
	Share TrafficMode = "share"
)

// Batch is the target of ScaleBatch.
type Batch struct {
	// Source is needed by the first batch of a release, unless the template waits behind a hold.
	Source
	// Replicas is how many pods run the new revision, as "2" or "20%". It defaults to Weight as a percentage.
	Replicas string
	// Weight, if given, is set as the pods become ready for it.
	Weight *int
	// Matches, in place of Weight, are the requests that go to the new pods.
	Matches []route.Match
	// Traffic is left as it is when empty. A release starts isolated if it has a route.
	Traffic TrafficMode
	// IngressDialect is nginx, alb or alb-conditions. Empty goes by each Ingress's class. It and RouteScripts count
	// only when the release starts.
	IngressDialect string
	RouteScripts   []RouteScript
	// FailureThreshold is how many of the new pods may stay unready, as "1" or "20%".
	FailureThreshold string
	// Style is canary, partition or, for a CollaSet, label. Empty means the kind's default.
	Style string
	// PartitionMeans is "updated" or "kept": the pods that a CollaSet's partition counts. Empty asks the cluster.
	PartitionMeans string
	// Labels and Annotations go on the canary's pods only.
	Labels, Annotations map[string]string
	// ExpectImages, each REF or CONTAINER=REF, makes the first batch wait until the template behind the hold has them.
	ExpectImages []string
	// RetryRejected starts a template again that came through the hold and was rolled back.
	RetryRejected bool
	// Rollback takes the release in progress back, this batch first. Later batches and Finalize go on with that.
	Rollback bool
	// Supersede ends or adopts a release that another run owns.
	Supersede bool

	// plan is the plan that the batch starts, which is checked whole before the first write.
	plan []Stage
}

func (b *Batch) normalize() error {
	traffic, routed := b.traffic()
	if err := traffic.Validate(); err != nil {
		return err
	}
	if b.Weight != nil && b.Replicas == "" {
		b.Replicas = string(workload.Percent(*b.Weight))
	}
	if b.Replicas == "" {
		return fault.Invalid.Errorf("the batch has no size; add --replicas, such as 2 or 20%%, or --weight")
	}
	replicas, err := workload.ParseAmount(b.Replicas)
	if err != nil {
		return fmt.Errorf("--replicas: %w", err)
	}
	if b.Replicas = string(replicas); replicas.Of(100) == 0 {
		return fault.Invalid.Errorf("a batch needs at least one pod; raise --replicas, or use abort to remove the new pods")
	}
	if b.FailureThreshold != "" {
		tolerance, err := workload.ParseAmount(b.FailureThreshold)
		if err != nil {
			return fmt.Errorf("--failure-threshold: %w", err)
		}
		b.FailureThreshold = string(tolerance)
	}
	problems := append(metavalidation.ValidateLabels(b.Labels, field.NewPath("--canary-label")),
		apivalidation.ValidateAnnotations(b.Annotations, field.NewPath("--canary-annotation"))...)
	switch {
	case len(problems) > 0:
		return fault.Invalid.Errorf("%w", problems[0])
	case b.Traffic != "" && b.Traffic != Isolate && b.Traffic != Share:
		return fault.Invalid.Errorf("unknown --traffic %q; use isolate or share", b.Traffic)
	case !slices.Contains([]string{"", "nginx", "alb", "alb-conditions"}, b.IngressDialect):
		return fault.Invalid.Errorf("unknown --ingress-dialect %q; use nginx, alb or alb-conditions", b.IngressDialect)
	case b.Rollback && (b.given() || len(b.ExpectImages) > 0):
		return fault.Invalid.Errorf("--rollback goes back to the stable template; leave out --image, --manifest and --expect-image")
	case b.Traffic == Share && routed:
		return fault.Invalid.Errorf("a --weight or a match needs isolated traffic; leave out that or --traffic share")
	}
	return nil
}

// traffic returns what the batch wants of the routes, if anything.
func (b Batch) traffic() (traffic route.Traffic, given bool) {
	if traffic.Matches = b.Matches; b.Weight != nil {
		traffic.Weight = *b.Weight
	}
	return traffic, b.Weight != nil || len(b.Matches) > 0
}

func (b Batch) size() workload.Amount { return workload.Amount(b.Replicas) }

func (b Batch) entry() record.Batch {
	entry := record.Batch{Replicas: b.size(), Weight: b.Weight}
	if len(b.Matches) > 0 {
		entry.Matches = names.Digest(b.Matches)
	}
	return entry
}

// index returns the batch's last place among those that the release has had, or -1.
func (b Batch) index(release *record.Release) int {
	for i, other := range slices.Backward(release.Batches) {
		if reflect.DeepEqual(other, b.entry()) {
			return i
		}
	}
	return -1
}

// passed reports whether the release has gone beyond the batch, as it has for a late retry.
func (b Batch) passed(w *world) bool {
	if i := b.index(w.release); i >= 0 {
		return i < len(w.release.Batches)-1
	}
	_, routed := b.traffic()
	return !routed && w.count(b.size()) < w.wanted()
}

// note puts the batch into a release.
func (b Batch) note(release *record.Release, w *world) {
	if b.index(release) < 0 && (len(release.Batches) == 0 || !b.passed(w)) {
		release.Batches = append(release.Batches, b.entry())
	}
	if b.FailureThreshold != "" {
		release.Tolerance = workload.Amount(b.FailureThreshold)
	}
	if limit := w.session.maxLoadPercent(); limit != 0 {
		release.MaxLoad = limit
	}
}

// shifts reports whether a batch also moves traffic. With no route, a weight is only the share of the pods.
func (w *world) shifts(batch Batch) bool {
	_, routed := batch.traffic()
	return routed && len(w.release.Network.Routes) > 0 && !w.release.Unchanged && !w.takesAll(w.count(batch.size()))
}

// wanted is the size of the current batch at today's replica count.
func (w *world) wanted() int {
	if len(w.release.Batches) == 0 {
		return 0
	}
	return w.count(w.release.Batches[len(w.release.Batches)-1].Replicas)
}

// count is how many pods a batch of this size leaves on the release's template. In a rollback in batches, the size is
// a share of those that had left it.
func (w *world) count(amount workload.Amount) int {
	if w.release != nil && w.release.Rollout.Strays > 0 {
		strays := w.release.Rollout.Strays
		return max(w.Replicas-strays+amount.Of(strays), 1)
	}
	return w.Count(amount)
}

// allowed is as much of the batch as may run now: a pinned Service keeps the stable pods that its traffic needs.
func (w *world) allowed() int {
	if !w.Replaces() || !w.release.Pinned {
		return w.wanted()
	}
	spared := w.Replicas
	if len(w.release.Network.Routes) > 0 {
		spared = max(w.load().spares(w.release.Traffic.Weight), w.Planned)
	}
	return max(min(w.wanted(), spared, w.Replicas-1), min(w.Replicas-1, 1), 0)
}

// takesAll reports whether so many new pods leave no stable one, so that nothing can be isolated from them.
func (w *world) takesAll(count int) bool { return w.Replaces() && count >= w.Replicas }
