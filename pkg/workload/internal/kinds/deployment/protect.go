package deployment

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/pkg/workload/internal/core"
)

// protect closes the two ways in which routine work would take a side's pods off the revision that its Service selects.
//
// kubectl rollout restart, and tools that reload pods, change the template of every Deployment. So the copy is paused
// once it has its ReplicaSet. For scaling to zero, see setAside.
func (c *canary) protect() (move kube.Move) {
	if c.copy == nil || c.outdated() || c.copySet() == nil {
		return move
	}
	// The controller writes its status all the time now, and pausing is right at any version.
	unversioned := c.copy.object.DeepCopy()
	unversioned.SetResourceVersion("")
	move.Changes = kube.Edit(kube.Deployments, unversioned, "pause it, so that a restart leaves its pods alone", func(obj *kube.Object) { paused.Put(obj, true) })
	if c.rollout.ByOwner { // Its Deployment is not paused, and has the stable template.
		return move
	}
	return kube.Move{Changes: append(move.Changes, c.setAside(c.copySet()).Changes...)}
}

// describeAside completes the state of a Deployment whose own pods are all to stay on the stable revision.
func (d *pausedDeployment) describeAside(sets []*kube.Object) {
	s := &d.state
	d.aside = slices.DeleteFunc(slices.Clone(sets), func(set *kube.Object) bool { return !d.main.hasAside(set) })
	if d.rollout.StableRevision != "" && d.main.templateOf(s.StableRevision) == nil {
		// Only a Deployment that is not paused makes it again.
		s.Spreading, s.Drift = true, cmp.Or(s.Drift, "its stable ReplicaSet was deleted")
	}
	if limit := d.main.Spec.RevisionHistoryLimit; limit != nil && *limit == 0 {
		s.Cautions = append(s.Cautions, "deployment/"+d.main.Name+" has a revisionHistoryLimit of 0, so scaling it to zero during the release deletes its stable ReplicaSet, "+
			"and no pod comes back until abort; set the limit to 1 or more")
	}
	d.noteOthers(s.StableRevision)
}

// setAside keeps a paused Deployment that is scaled up from zero on the stable revision. It picks the ReplicaSet that has
// its template, or else its newest. So the ReplicaSet of the new pods becomes the controller of those that it would prefer,
// and the Deployment stays an owner. Should we never give them back, the Deployment adopts them once that one is gone.
func (d *pausedDeployment) setAside(added *kube.Object) (move kube.Move) {
	keeper := kube.Owner(added)[0]
	keeper.Controller = new(true)
	for _, set := range d.main.preferredTo(d.state.StableRevision) {
		move.Changes = append(move.Changes, kube.Edit(kube.ReplicaSets, set, "", func(set *kube.Object) {
			set.SetOwnerReferences(append(d.main.ownersOf(set, false), keeper))
		})...)
	}
	return move
}

// giveBack returns the ReplicaSets that were set aside to the Deployment.
func (d *pausedDeployment) giveBack() (move kube.Move) {
	for _, set := range d.aside {
		move.Changes = append(move.Changes, kube.Edit(kube.ReplicaSets, set, "", func(set *kube.Object) {
			set.SetOwnerReferences(d.main.ownersOf(set, true))
		})...)
	}
	if d.main != nil {
		for _, set := range d.main.sets {
			move.Changes = append(move.Changes, kube.Disown(kube.ReplicaSets, set)...)
		}
	}
	return move
}

// preferredTo returns the ReplicaSets with no pods that the controller would scale up from zero in place of a revision's.
func (d *deployment) preferredTo(revision string) []*kube.Object {
	i := slices.IndexFunc(d.sets, func(set *kube.Object) bool { return hashOf(set) == revision })
	if i < 0 {
		return nil
	}
	template := core.TemplateOf(d.object)
	return slices.DeleteFunc(slices.Clone(d.sets), func(set *kube.Object) bool {
		return set == d.sets[i] || replicasOf(set) > 0 || !newer(set, d.sets[i]) && !core.TemplateOf(set).WithoutLabel(hashLabel).Equal(template)
	})
}

// newer orders ReplicaSets as the controller does.
func newer(a, b *kube.Object) bool {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName())) > 0
}

// hasAside reports whether the Deployment owns a ReplicaSet, but does not control it.
func (d *deployment) hasAside(set *kube.Object) bool {
	return !metav1.IsControlledBy(set, d) && slices.ContainsFunc(set.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == d.UID })
}

// ownersOf returns a ReplicaSet's owners with no other controller, and the Deployment as its controller or not.
func (d *deployment) ownersOf(set *kube.Object, controls bool) (owners []metav1.OwnerReference) {
	for _, owner := range set.GetOwnerReferences() {
		if owner.UID == d.UID {
			owner.Controller = &controls
		} else if core.OrZero(owner.Controller) {
			continue
		}
		owners = append(owners, owner)
	}
	return owners
}
