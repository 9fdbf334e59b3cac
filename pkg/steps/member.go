package steps

import (
	"fmt"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/pkg/workload"
)

// MaxWorkloads is how many workloads one release can have.
const MaxWorkloads = 20

// Member is one workload's part in a stage that several go through together.
type Member struct {
	// Workload is KIND/NAME. Services and Routes are as in Options.
	Workload         string
	Services, Routes []string
	// Batch and Verify take the place of the stage's.
	Batch
	Verify *Verification
}

// Workloads lists the workloads that a plan releases together, in the order of promotion. A plan for one has none.
func (p Plan) Workloads() []string {
	if len(p.Stages) == 0 {
		return nil
	}
	return workloadsOf(p.Stages[0])
}

func workloadsOf(stage Stage) (ids []string) {
	for _, m := range stage.Members {
		ids = append(ids, m.Workload)
	}
	return ids
}

// stageOf returns a stage as one of its members goes through it.
func stageOf(stage Stage, i int) Stage {
	stage.Batch, stage.Verify, stage.Members = stage.Members[i].Batch, stage.Members[i].Verify, nil
	return stage
}

// planOf returns a plan as one of its members goes through it.
func planOf(p Plan, i int) Plan {
	p.Stages = slices.Clone(p.Stages)
	for n, stage := range p.Stages {
		p.Stages[n] = stageOf(stage, i)
	}
	return p
}

// options returns the options for the member's steps.
func (m Member) options(opts Options) Options {
	opts.Workload, opts.Services, opts.Routes = m.Workload, m.Services, m.Routes
	return opts
}

// normalizeMembers checks each member of a stage, and tells it of the others.
func normalizeMembers(stage *Stage) error {
	together, err := normalizeTogether(workloadsOf(*stage))
	if err != nil {
		return err
	}
	stage.Members = slices.Clone(stage.Members)
	for i := range stage.Members {
		m := &stage.Members[i]
		m.Workload, m.Together = together[i], together
		own := stageOf(*stage, i)
		if err := own.normalize(); err != nil {
			return fmt.Errorf("%s: %w", m.Workload, err)
		}
		if m.Batch, m.Verify = own.Batch, own.Verify; (m.Promotion == ByOwner) != (stage.Promotion == ByOwner) {
			return fault.Invalid.Errorf("%s has another promotion than its stage\nLet the owner promote all the workloads, or none.", m.Workload)
		}
	}
	return nil
}

// normalizeTogether gives each workload of a release its stored spelling.
func normalizeTogether(given []string) (ids []string, err error) {
	if len(given) == 1 || len(given) > MaxWorkloads {
		return nil, fault.Invalid.Errorf("a release of several workloads has from 2 to %d, and this has %d\nList them all, in the order of promotion.", MaxWorkloads, len(given))
	}
	for _, text := range given {
		ref, err := workload.Parse("", text)
		if err != nil {
			return nil, err
		}
		if slices.Contains(ids, ref.ID()) {
			return nil, fault.Invalid.Errorf("%s is listed twice\nKeep one.", ref.ID())
		}
		ids = append(ids, ref.ID())
	}
	return ids, nil
}

// normalizeOthers checks what a batch says of the other workloads of its release.
func (b *Batch) normalizeOthers() (err error) {
	switch b.Together, err = normalizeTogether(b.Together); {
	case err != nil, len(b.Together) == 0:
		return err
	case b.WithConfig && b.Promotion != ByOwner:
		return fault.Invalid.Errorf("--with-config cannot be undone if a later workload fails\nLet the owner promote, or release the workloads one by one.")
	case b.Rollback:
		return fault.Invalid.Errorf("--rollback takes one workload back in batches\nUse abort, which rolls back all the workloads of the release.")
	}
	return nil
}

// validateMembers checks a plan for several workloads, and its options, as far as that takes no cluster.
func validateMembers(p Plan, opts Options) error {
	first := p.Stages[0].Members
	switch named, err := workload.Parse("", opts.Workload); {
	case opts.Workload != "" && (err != nil || named.ID() != first[0].Workload):
		return fault.Invalid.Errorf("--workload is %s, but the first of the workloads is %s\nName that one, by which abort finds the others.", opts.Workload, first[0].Workload)
	case len(opts.Services)+len(opts.Routes) > 0:
		return fault.Invalid.Errorf("--service and --route do not say which workload they are for\nGive each workload its own.")
	case p.Delivery != nil:
		return fault.Invalid.Errorf("a delivery behind a hold is for one workload\nLet the owner promote instead.")
	}
	for i, m := range first {
		if err := planOf(p, i).Validate(m.options(opts)); err != nil {
			return fmt.Errorf("%s: %w", m.Workload, err)
		}
	}
	return nil
}
