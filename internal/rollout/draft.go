package rollout

import (
	"context"
	"time"

	"github.com/canary-step/canary-step/internal/configs"
	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Draft checks everything that can be checked before a release starts, and returns its record.
func Draft(ctx context.Context, snap *reconcile.Snapshot, id string, batch Batch, older *record.Release) (*record.Release, error) {
	if snap.Manifest = batch.Manifest; batch.ByOwner {
		return draftForOwner(ctx, snap, id, batch, older)
	}
	if older != nil {
		var err error
		if snap, err = snap.Supposing(ctx, older); err != nil {
			return nil, err
		}
	}
	if err := errObstacle(snap, batch); err != nil {
		return nil, err
	}
	stable, base := templatesFor(snap, batch)
	rel, err := newRelease(ctx, snap, id, batch, stable, base)
	if err != nil {
		return nil, err
	}
	if err := discover(ctx, snap, rel, batch); err != nil {
		return nil, err
	}
	if rel.Rollout.New, err = newTemplate(ctx, snap, batch, base); err != nil {
		return nil, err
	}
	if batch.WithConfig {
		if err := takeConfigs(ctx, snap, rel); err != nil {
			return nil, err
		}
		warnOfUntested(ctx, snap, rel)
	}
	supposed, err := snap.Supposing(ctx, rel)
	if err != nil {
		return nil, err
	}
	if older != nil && older.Delivered && older.Stopped != "" && older.Rollout.New.Equal(rel.Rollout.New) && !batch.RetryRejected {
		return nil, fault.Invalid.Errorf("release %s of this template was stopped (%s)\nDeliver another, or add --retry-rejected.", older.ID, older.Stopped)
	}
	if err := validateStart(ctx, supposed, batch); err != nil {
		return nil, err
	}
	if rel.Rollout.New.Equal(stable) {
		rel.Unchanged, rel.Isolated, rel.Pinned, rel.NewRevision = true, false, false, snap.StableRevision
	}
	rel.Configs = configVersions(ctx, snap, rel)
	return rel, errNoRoom(snap, rel)
}

// errNoRoom fails if the record could not hold a release.
func errNoRoom(snap *reconcile.Snapshot, rel *record.Release) error {
	_, err := record.Update(snap.Ref, nil, nil, func(rec *record.Record) error {
		rec.Release, rec.Hold, rec.Promotion = rel, snap.Record.Hold, snap.Record.Promotion
		return nil
	})
	return err
}

// discover gives a draft its Services and routes, and checks that they may be edited.
func discover(ctx context.Context, snap *reconcile.Snapshot, rel *record.Release, batch Batch) error {
	if err := network.Discover(ctx, snap, rel, network.Discovery{Scripts: batch.RouteScripts, IngressDialect: batch.IngressDialect, Shared: batch.Share}); err != nil {
		return err
	}
	supposed, err := snap.Supposing(ctx, rel)
	if err != nil {
		return err
	}
	isolated := batch.Isolate || !batch.Share && len(rel.Network.Routes) > 0
	rel.Isolated = isolated && !supposed.TakesAll(supposed.Wanted())
	rel.Pinned = rel.Isolated
	if len(rel.Together) > 0 && len(rel.Network.Routes) == 0 {
		rel.Shifted = rel.Started // Its pods take work as they start, so a restart counts while it waits for the others too.
	}
	return supposed.Permit(ctx)
}

// takeConfigs makes the manifest's ConfigMaps and Secrets part of a draft.
func takeConfigs(ctx context.Context, snap *reconcile.Snapshot, rel *record.Release) (err error) {
	rollout := &rel.Rollout
	if rel.Manifest, err = configs.Compare(ctx, snap, rollout.New); err != nil {
		return err
	}
	rollout.ConfigCopies = configs.CopyNames(snap.Ref, rel.ID, rel.Manifest)
	if len(rollout.ConfigCopies) > 0 && !rollout.ByOwner && rollout.New.Equal(rollout.Stable) {
		// Pods read most configuration only as they start, so the promotion restarts them as kubectl rollout restart would.
		rollout.New = rollout.New.With(nil, map[string]string{workload.RestartedAt: time.Now().UTC().Format(time.RFC3339Nano)})
	}
	return nil
}

// newRelease is the part of a draft that needs neither the network nor the new template.
func newRelease(ctx context.Context, snap *reconcile.Snapshot, id string, batch Batch, stable, base workload.Template) (*record.Release, error) {
	style, err := snap.Ref.Style(batch.Style)
	if err != nil {
		return nil, err
	}
	if err := errNotMember(snap, batch); err != nil {
		return nil, err
	}
	if style.Traits().KeepsPods && (len(batch.Labels)+len(batch.Annotations) > 0 || batch.takesConfigs()) {
		return nil, fault.Invalid.Errorf("--style %s keeps the new pods, so they can have no labels, annotations or configuration of their own\n"+
			"For --canary-label, --canary-annotation, --with-config and --promotion owner, use --style canary.", style)
	}
	if style.Replaces() && len(batch.Labels)+len(batch.Annotations) > 0 {
		return nil, fault.Invalid.Errorf("only a canary Deployment has pods of its own to mark\nLeave out --canary-label and --canary-annotation.")
	}
	if style.Replaces() && batch.takesConfigs() {
		return nil, fault.Invalid.Errorf("--promotion owner and --with-config need a Deployment in canary style, whose new pods run beside its own\n" +
			"Use hold, and let the owner deliver the template before the first batch.")
	}
	rel := &record.Release{
		ID: id, Started: now(), Source: batch.digest(), Replicas: snap.Replicas, Unready: max(snap.Replicas-len(snap.Own.Ready()), 0),
		Delivered: !batch.ByOwner && (!batch.given() || !base.Equal(stable)), Together: batch.Together, Plan: batch.Plan,
		Rollout: workload.Rollout{
			Style: style, Selector: snap.Selector, StableRevision: snap.StableRevision, Stable: stable, From: snap.Template.Digest(),
			Labels: batch.Labels, Annotations: batch.Annotations, ByOwner: batch.ByOwner, Overlap: batch.AllowOverlap && snap.Recreates,
		},
	}
	if rel.Rollout.PartitionMeans, err = snap.Ref.PartitionMeaning(ctx, snap.View, style, batch.PartitionMeans); err != nil {
		return nil, err
	}
	batch.note(rel, snap)
	return rel, nil
}

// templatesFor returns the template that will run once any older release has ended, and the one that will be on the
// workload then, to which the batch's source applies.
func templatesFor(snap *reconcile.Snapshot, batch Batch) (stable, base workload.Template) {
	switch {
	case snap.Release == nil, snap.Release.Unchanged, snap.Release.Rollout.ByOwner:
		return snap.Running, snap.Template
	case snap.Release.Ending == record.Succeeded:
		return snap.Template, snap.Template
	case snap.Release.Rollout.Keep != nil:
		return snap.Running, snap.Release.Rollout.Keep
	case !batch.given():
		return snap.Running, snap.Template
	}
	if theirs := ownersTemplate(snap); theirs != nil {
		return snap.Running, theirs
	}
	return snap.Running, snap.Running
}
