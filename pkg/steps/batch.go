package steps

import (
	"cmp"
	"fmt"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/rollout"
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

// Promotion says who puts a verified template on the workload.
type Promotion string

const (
	// BySteps has Finalize promote.
	BySteps Promotion = "canary-step"
	// ByOwner leaves the Deployment to Helm, Argo CD, Flux or kubectl, whose ordinary apply is the promotion. No step
	// writes the Deployment, and the canary gets copies of the ConfigMaps and Secrets that the manifest changes.
	ByOwner Promotion = "owner"
)

// Batch is the target of ScaleBatch.
type Batch struct {
	// Source is needed by the first batch of a release, unless the template waits behind a hold.
	Source
	// Promotion is BySteps when empty. It and WithConfig count only when the release starts.
	Promotion Promotion
	// WithConfig gives the canary copies of the ConfigMaps and Secrets that the manifest changes, and applies them at promotion.
	WithConfig bool
	// Replicas is how many pods run the new revision, as "2" or "20%". It defaults to Weight as a percentage.
	Replicas string
	// Weight, if given, is set as the pods become ready for it.
	Weight *int
	// Matches, in place of Weight, are the requests that go to the new pods.
	Matches []route.Match
	// KeepMatch lets a match hold beside Weight: Matches or, without any, the one that the release has.
	KeepMatch bool
	// Sticky keeps each browser on the side that Weight first gave it.
	Sticky bool
	// Traffic is left as it is when empty. A release starts isolated if it has a route.
	Traffic TrafficMode
	// IngressDialect is nginx, alb, alb-conditions or aws. Empty goes by each Ingress's class. It and RouteScripts count
	// only when the release starts.
	IngressDialect string
	RouteScripts   []RouteScript
	// FailureThreshold is how many of the new pods may stay unready, as "1" or "20%".
	FailureThreshold string
	// Style is canary, surge, partition or, for a CollaSet, label. Empty means the kind's default.
	Style string
	// MaxSurge is how many pods above the replica count a promotion in surge style may run, as "2" or "50%". Empty means as many again.
	MaxSurge string
	// Prestart is the size of the next batch. Its pods start once this one has its traffic, and share that.
	Prestart string
	// AllowOverlap says that two versions may run together, although a Deployment's strategy is Recreate.
	AllowOverlap bool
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
	// Together lists all the workloads of the release, each as KIND/NAME, in the order of promotion. It counts only when
	// the release starts. Finalize, and the steps that a person takes, then act on them all.
	Together []string
}

// Source says where a release's new pod template comes from.
type Source struct {
	// Images are each REF or CONTAINER=REF. They apply after Manifest.
	Images []string
	// Manifest holds Kubernetes objects. The workload's pod template is taken from it, and the rest is left alone.
	Manifest []map[string]any
}

// RouteScript is a Lua script that edits routes in place of a built-in provider.
type RouteScript struct {
	// Kind is the kind of route that it edits. Empty means the kinds that have no provider and the TCPRoutes,
	// TLSRoutes and IngressRoutes that are named or, if there are none, Ingresses.
	Kind   string
	Source string
}

func (b *Batch) normalize() error {
	traffic, routed := b.internal().Traffic()
	if err := cmp.Or(traffic.Validate(), b.normalizeOthers()); err != nil {
		return err
	}
	if b.Weight != nil && b.Replicas == "" {
		b.Replicas = string(workload.Percent(*b.Weight))
	}
	if b.Replicas == "" {
		return fault.Invalid.Errorf("the batch has no size\nAdd --replicas, such as 2 or 20%%, or --weight.")
	}
	replicas, err := workload.ParseAmount(b.Replicas)
	if err != nil {
		return fmt.Errorf("--replicas: %w", err)
	}
	if b.Replicas = string(replicas); replicas.Of(100) == 0 {
		return fault.Invalid.Errorf("a batch needs at least one pod\nRaise --replicas, or use abort to remove the new pods.")
	}
	if b.FailureThreshold != "" {
		tolerance, err := workload.ParseAmount(b.FailureThreshold)
		if err != nil {
			return fmt.Errorf("--failure-threshold: %w", err)
		}
		b.FailureThreshold = string(tolerance)
	}
	if err := cmp.Or(normalizePods("--max-surge", &b.MaxSurge), normalizePods("--prestart", &b.Prestart)); err != nil {
		return err
	}
	problems := append(metavalidation.ValidateLabels(b.Labels, field.NewPath("--canary-label")),
		apivalidation.ValidateAnnotations(b.Annotations, field.NewPath("--canary-annotation"))...)
	switch {
	case len(problems) > 0:
		return fault.Invalid.Errorf("%w", problems[0])
	case b.Promotion != "" && b.Promotion != BySteps && b.Promotion != ByOwner:
		return fault.Invalid.Errorf("unknown --promotion %q\nUse canary-step or owner.", b.Promotion)
	case b.Promotion == ByOwner && (b.Rollback || len(b.ExpectImages) > 0):
		return fault.Invalid.Errorf("--promotion owner never holds the workload\nLeave out --rollback and --expect-image.")
	case b.WithConfig && len(b.Manifest) == 0 && (len(b.Images) > 0 || len(b.ExpectImages) > 0):
		return fault.Invalid.Errorf("--with-config takes the configuration from a manifest\nAdd --manifest.")
	case b.Traffic != "" && b.Traffic != Isolate && b.Traffic != Share:
		return fault.Invalid.Errorf("unknown --traffic %q\nUse isolate or share.", b.Traffic)
	case !slices.Contains([]string{"", "nginx", "alb", "alb-conditions", "aws"}, b.IngressDialect):
		return fault.Invalid.Errorf("unknown --ingress-dialect %q\nUse nginx, alb, alb-conditions or aws.", b.IngressDialect)
	case b.Rollback && (len(b.Images)+len(b.Manifest) > 0 || len(b.ExpectImages) > 0):
		return fault.Invalid.Errorf("--rollback goes back to the stable template\nLeave out --image, --manifest and --expect-image.")
	case (b.KeepMatch || b.Sticky) && !routed:
		return fault.Invalid.Errorf("--keep-match and --sticky go with a weight\nAdd --weight, or leave them out.")
	case b.Traffic == Share && routed:
		return fault.Invalid.Errorf("a --weight or a match needs isolated traffic\nLeave out that or --traffic share.")
	}
	return nil
}

// normalizePods checks an optional number of pods, which cannot be none.
func normalizePods(flag string, text *string) error {
	if *text == "" {
		return nil
	}
	amount, err := workload.ParseAmount(*text)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	if *text = string(amount); amount.Of(100) == 0 {
		return fault.Invalid.Errorf("%s %s allows no pod\nGive at least 1, or leave it out.", flag, amount)
	}
	return nil
}

func (b Batch) internal() rollout.Batch {
	batch := rollout.Batch{
		Source: rollout.Source(b.Source), Size: workload.Amount(b.Replicas), Weight: b.Weight, Matches: b.Matches,
		Isolate: b.Traffic == Isolate, Share: b.Traffic == Share, IngressDialect: route.Dialect(b.IngressDialect),
		Tolerance: workload.Amount(b.FailureThreshold), Style: b.Style, PartitionMeans: b.PartitionMeans,
		MaxSurge: workload.Amount(b.MaxSurge), Prestart: workload.Amount(b.Prestart), AllowOverlap: b.AllowOverlap,
		Labels: b.Labels, Annotations: b.Annotations, ExpectImages: b.ExpectImages,
		RetryRejected: b.RetryRejected, Rollback: b.Rollback, Supersede: b.Supersede, ByOwner: b.Promotion == ByOwner, WithConfig: b.WithConfig,
	}
	batch.Together, batch.KeepMatch, batch.Sticky = b.Together, b.KeepMatch, b.Sticky
	for _, script := range b.RouteScripts {
		batch.RouteScripts = append(batch.RouteScripts, network.RouteScript(script))
	}
	return batch
}
