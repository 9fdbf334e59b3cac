package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/internal/rollout"
	"github.com/canary-step/canary-step/internal/verification"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Plan is a whole release.
type Plan struct {
	// ID tells this plan from others, and from its own earlier versions.
	ID string
	// Stages each hold the source and the settings that the first batch needs.
	Stages []Stage
	// Bake, if set, follows the promotion.
	Bake *Bake
	// Delivery, if set, comes between a hold and the first stage, whose batch then needs no source.
	Delivery *Delivery
	// Promote, in a plan whose stages are ByOwner, is the owner's own apply, such as helm upgrade. It runs between Ready and
	// Promote, and must be safe to repeat. Without it, Run ends at Ready.
	Promote func(context.Context) error
	// OnAbort is the owner's own rollback, such as helm rollback. It runs once a release whose Delivery was made is rolled back.
	OnAbort func(context.Context) error
	// Keep leaves a release that fails as it is. Otherwise it is rolled back.
	Keep bool
	// Ask, if set, is asked for each approval. Approve and Reject work meanwhile, and then its context ends.
	Ask func(ctx context.Context, question string) (bool, error)
}

// Delivery is the user's own step that puts the new template on the workload, such as helm upgrade.
type Delivery struct {
	// ID tells this delivery from another, so that a run resumes only the release that came of the same.
	ID string
	// Do runs once the workload is held, and must be safe to repeat.
	Do func(context.Context) error
}

// Validate checks a plan and its options as far as that takes no cluster.
func (p Plan) Validate(opts Options) error {
	opts.Config = &rest.Config{}
	ref, err := workload.Parse(opts.Namespace, opts.Workload)
	if err := cmp.Or(err, opts.validate(), p.normalize()); err != nil {
		return err
	}
	if len(p.Workloads()) > 0 {
		return validateMembers(p, opts)
	}
	for _, text := range opts.Routes {
		if _, err := network.ParseRoute(opts.Namespace, text); err != nil {
			return err
		}
	}
	_, err = ref.Style(p.Stages[0].Style)
	return err
}

func (p *Plan) normalize() error {
	if len(p.Stages) == 0 {
		return fault.Invalid.Errorf("the plan has no stage\nGive it at least one.")
	}
	switch byOwner := p.Stages[0].Promotion == ByOwner; {
	case byOwner && p.Delivery != nil:
		return fault.Invalid.Errorf("a plan whose owner promotes delivers nothing before its stages\nRemove deliver, or promotion.")
	case !byOwner && p.Promote != nil:
		return fault.Invalid.Errorf("the plan has the owner's command, but its stages do not leave the promotion to the owner\nSet their Promotion to owner.")
	}
	p.Stages = slices.Clone(p.Stages)
	for i := range p.Stages {
		stage := &p.Stages[i]
		stage.Plan, stage.Step, stage.Steps = cmp.Or(p.ID, "plan"), i+1, len(p.Stages)
		if err := stage.normalize(); err != nil {
			return fmt.Errorf("stage %d: %w", i+1, err)
		}
		if !slices.Equal(workloadsOf(*stage), p.Workloads()) {
			return fault.Invalid.Errorf("stage %d has other members than the first\nGive every stage the same workloads, in the same order.", i+1)
		}
	}
	return p.normalizeBake()
}

func (p *Plan) normalizeBake() (err error) {
	switch first := p.Stages[0]; {
	case first.Rollback:
		p.Bake = nil // It promotes nothing new.
	case p.Bake != nil && (first.Promotion == ByOwner || first.WithConfig):
		return errNoUndo
	}
	if p.Bake, err = p.Bake.normalized(); err != nil {
		return fmt.Errorf("the bake: %w", err)
	}
	p.Stages[len(p.Stages)-1].bake = p.Bake
	return nil
}

// firstBatch is the batch that starts a plan. Before its first write, it checks the traffic, the load and the queries
// of every stage.
func firstBatch(opts Options, stages []Stage) rollout.Batch {
	first := stages[0].internal()
	first.ValidatePlan = func(ctx context.Context, snap *reconcile.Snapshot) error {
		tried := map[string]bool{}
		for _, stage := range stages {
			batch := stage.internal()
			err := rollout.ValidateBatch(ctx, snap, batch)
			if traffic, _ := batch.Traffic(); err == nil && rollout.MovesTraffic(snap, batch) && !snap.Release.Isolated {
				err = rollout.ValidateNewIsolation(ctx, snap, traffic.Weight)
			}
			for _, v := range checksOf(stage, snap.Ref.ID()) {
				if err == nil && !tried[names.Digest(v.Checks)] {
					tried[names.Digest(v.Checks)] = true
					if err = verification.TryQueries(ctx, snap, opts.Config, v.spec()); err == nil {
						err = verification.TryLoads(ctx, snap, opts.Config, v.spec())
					}
				}
			}
			if v := stage.Verify; err == nil && v != nil && snap.Action.Verb == release.Read { // Only check reads and no more.
				err = verification.Estimate(ctx, snap, opts.Config, v.spec(), max(stage.Step, 1), shareOf(snap, batch))
			}
			if err != nil {
				return fmt.Errorf("stage %d: %w", max(stage.Step, 1), err)
			}
		}
		return nil
	}
	return first
}

// checksOf lists what a stage checks on a workload: in its verification, its watch, and the bake that follows it.
func checksOf(stage Stage, workload string) (all []Verification) {
	if stage.Verify != nil {
		all = append(all, *stage.Verify)
	}
	if stage.Watch != nil {
		all = append(all, stage.Watch.of(workload))
	}
	if stage.bake != nil {
		all = append(all, stage.bake.of(workload))
	}
	return all
}

// shareOf is about the part of the requests that a batch gets, or 0 under a match.
func shareOf(snap *reconcile.Snapshot, batch rollout.Batch) float64 {
	if traffic, routed := batch.Traffic(); routed && rollout.MovesTraffic(snap, batch) {
		return float64(traffic.Weight) / 100
	}
	return min(float64(snap.PodsFor(batch.Size))/float64(max(snap.Replicas, 1)), 1)
}
