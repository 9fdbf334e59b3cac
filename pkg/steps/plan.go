package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Plan is a whole release.
type Plan struct {
	// ID tells this plan from others, and from its own earlier versions.
	ID string
	// Stages each hold the source and the settings that the first batch needs.
	Stages []Stage
	// Delivery, if set, comes between a hold and the first stage, whose batch then needs no source.
	Delivery *Delivery
	// Keep leaves a release that fails as it is. Otherwise it is rolled back.
	Keep bool
	// Ask, if set, is asked for each approval. Approve and Reject work meanwhile, and then its context ends.
	Ask func(ctx context.Context, question string) (bool, error)
}

// Validate checks a plan and its options as far as that takes no cluster.
func (p Plan) Validate(opts Options) error {
	opts.Config = &rest.Config{}
	ref, err := workload.Parse(opts.Namespace, opts.Workload)
	if err := cmp.Or(err, opts.validate(), p.normalize()); err != nil {
		return err
	}
	for _, text := range opts.Routes {
		if _, err := parseRoute(opts.Namespace, text); err != nil {
			return err
		}
	}
	_, err = ref.Style(p.Stages[0].Style)
	return err
}

func (p *Plan) normalize() error {
	if len(p.Stages) == 0 {
		return fault.Invalid.Errorf("the plan has no stage; give it at least one")
	}
	p.Stages = slices.Clone(p.Stages)
	for i := range p.Stages {
		stage := &p.Stages[i]
		stage.Plan, stage.Step, stage.Steps = cmp.Or(p.ID, "plan"), i+1, len(p.Stages)
		if err := stage.normalize(); err != nil {
			return fmt.Errorf("stage %d: %w", i+1, err)
		}
	}
	p.Stages[0].plan = p.Stages
	return nil
}
