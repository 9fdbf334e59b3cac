package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
)

// draftForOwner is Draft for a release that the workload's owner promotes. It first sees whether there is anything to
// test, so that no obstacle holds up a revert, or a sync that leaves the pods alone.
func draftForOwner(ctx context.Context, snap *reconcile.Snapshot, id string, batch Batch, older *record.Release) (*record.Release, error) {
	if err := errHeld(snap, older); err != nil {
		return nil, err
	}
	rel, err := newRelease(ctx, snap, id, batch, snap.Template, snap.Template)
	if err != nil {
		return nil, err
	}
	if snap, err = snap.Supposing(ctx, rel); err != nil {
		return nil, err
	}
	if err := snap.Permit(ctx); err != nil {
		return nil, err
	}
	rel.Rollout.StableRevision, rel.Rollout.Stable, rel.Rollout.Kept = snap.StableRevision, snap.Template, snap.Kept
	rel.ByOwner = &record.OwnerPromotion{}
	if rel.Rollout.New, err = newTemplate(ctx, snap, batch, snap.Template); err != nil {
		return nil, err
	}
	if err := compareVersions(ctx, snap, rel, batch.RetryRejected); err != nil {
		return nil, err
	}
	if rel.Skip() != "" {
		rel.Unchanged, rel.Rollout.ConfigCopies = true, nil
		return rel, errNoRoom(snap, rel)
	}
	if err := release.Frozen(snap.Record, release.Claim); err != nil && snap.Action.Verb == release.Claim {
		return nil, err
	}
	return rel, draftCanary(ctx, snap, rel, batch)
}

// errHeld refuses a workload that is paused for a release of the other sort, or would be once that had been superseded.
func errHeld(snap *reconcile.Snapshot, older *record.Release) error {
	if older != nil && older != snap.Release && older.Unchanged {
		older.Rollout.ByOwner = true // Only markers know of it, and the workload has none.
	}
	if older != nil && !older.Rollout.ByOwner {
		return fault.Lost.Errorf("release %s holds %s, so its owner's apply would not roll out\nLet it finish, or abort it.", older.Owner(), snap.Ref.ID())
	}
	if snap.Held {
		return fault.Invalid.Errorf("%s is held, so its owner's apply would not roll out\nRun finalize --outcome hand-back first.", snap.Ref.ID())
	}
	return nil
}

// compareVersions decides whether a draft needs a canary, and notes what runs now.
func compareVersions(ctx context.Context, snap *reconcile.Snapshot, rel *record.Release, retry bool) error {
	if snap.Object == nil {
		rel.ByOwner.Skip = record.FirstInstall
		snap.Warnf("%s does not exist in namespace %s yet, so its first install has no canary", snap.Ref.ID(), snap.Ref.Namespace)
		return nil
	}
	if err := takeConfigs(ctx, snap, rel); err != nil {
		return err
	}
	if err := noteRunning(ctx, snap, rel); err != nil {
		return err
	}
	versions, template := cmp.Or(snap.Record.Versions, &record.Versions{}), snap.Kept.VersionOf(rel.Rollout.New)
	earlier := record.Versions{Ran: versions.Ran[:rel.ByOwner.Earlier]}
	switch failure := versions.FailureOf(rel); {
	case template == snap.Template.Version() && len(rel.Rollout.ConfigCopies) == 0:
		rel.ByOwner.Skip = record.NoChange
	case failure != nil && !retry:
		return fault.Failed.Errorf("this version was stopped in release %s: %s\nShip a fix, or add --retry-rejected.", failure.Release, failure.Why)
	case failure == nil && earlier.Index(template, rel.Manifest) >= 0 && !replacesSecret(rel):
		rel.ByOwner.Skip = record.Revert
	}
	return nil
}

// replacesSecret reports whether the running pods' Secret was deleted and is to be made anew, as an immutable one must be.
// No earlier version is known to have had that content.
func replacesSecret(rel *record.Release) bool {
	return slices.ContainsFunc(rel.Manifest, func(config record.Config) bool {
		_, used := rel.ByOwner.Before.Configs[config.Name]
		return used && config.New == record.NewSecret
	})
}

// draftCanary is the rest of a draft that has something to test.
func draftCanary(ctx context.Context, snap *reconcile.Snapshot, rel *record.Release, batch Batch) error {
	if err := errObstacle(snap, batch); err != nil {
		return err
	}
	if err := discover(ctx, snap, rel, batch); err != nil {
		return err
	}
	if err := network.Relabel(ctx, snap, rel); err != nil {
		return err
	}
	supposed, err := snap.Supposing(ctx, rel)
	if err != nil {
		return err
	}
	if err := supposed.RequireAll(ctx); err != nil {
		return err
	}
	if err := validateStart(ctx, supposed, batch); err != nil {
		return err
	}
	warnOfUntested(ctx, snap, rel)
	rel.Configs = configVersions(ctx, snap, rel)
	return errNoRoom(snap, rel)
}
