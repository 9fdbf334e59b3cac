package core

import "github.com/canary-step/canary-step/internal/names"

// Style says where the new pods come from. Ref.Style gives one.
type Style string

// The styles.
const (
	// CanaryStyle adds the new pods beside the stable ones, in a second Deployment.
	CanaryStyle Style = "canary"
	// SurgeStyle adds them in a ReplicaSet, which the Deployment adopts at the promotion.
	SurgeStyle Style = "surge"
	// PartitionStyle replaces some of the workload's own pods.
	PartitionStyle Style = "partition"
	// LabelStyle replaces the pods of a CollaSet that we label.
	LabelStyle Style = "label"
)

// Traits are what steps need to know of a style. They ask for these, and never for the style's name.
type Traits struct {
	// ReplacesPods is true if new pods take the place of stable ones, and false if they are added.
	ReplacesPods bool
	// KeepsPods is true if the added pods become the workload's own. Only such a style is given the aims Fill and Adopt.
	KeepsPods bool
}

// Styles returns the traits of every style.
func Styles() map[Style]Traits {
	return map[Style]Traits{
		CanaryStyle:    {},
		SurgeStyle:     {KeepsPods: true},
		PartitionStyle: {ReplacesPods: true},
		LabelStyle:     {ReplacesPods: true},
	}
}

// Traits returns those of the style. A style that is not known is taken to replace pods, which calls for more care.
func (s Style) Traits() Traits {
	if traits, known := Styles()[s]; known {
		return traits
	}
	return Traits{ReplacesPods: true}
}

// Replaces reports whether new pods take the place of stable ones.
func (s Style) Replaces() bool { return s.Traits().ReplacesPods }

// Rollout is the change that one release makes to a workload. It is stored in the release record.
type Rollout struct {
	Style          Style    `json:"style"`
	Selector       string   `json:"selector,omitempty"`
	StableRevision string   `json:"stableRevision,omitempty"`
	Stable         Template `json:"stable,omitempty"`
	New            Template `json:"new,omitempty"`
	// From is a digest of the template that the workload had when the release began.
	From string `json:"from,omitempty"`
	// Keep is someone else's template, put aside while a rollback needs the stable one on the workload.
	Keep Template `json:"keep,omitempty"`
	// Strays is set for a rollback in batches, in which New is Stable: how many pods were on another revision.
	Strays int `json:"strays,omitempty"`
	// PartitionMeans is set for a CollaSet that is released by partition. Ref.PartitionMeaning gives it.
	PartitionMeans string `json:"partitionMeans,omitempty"`
	// Labels and Annotations go on the canary's pods only.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Overlap is true if two versions may run together although the workload's strategy says otherwise.
	Overlap bool `json:"overlap,omitempty"`
	// ByOwner is true if the workload is never written, since its owner's apply is the promotion.
	ByOwner bool `json:"byOwner,omitempty"`
	// Kept is what others had added to the template of such a workload.
	Kept *Kept `json:"kept,omitempty"`
	// Relabel keeps the canary's pods out of the owner's Services. They lack a label whose value here is empty.
	Relabel map[string]string `json:"relabel,omitempty"`
	// ConfigCopies names, by KIND/NAME, the copies that the canary's pods use in place of ConfigMaps and Secrets.
	ConfigCopies map[string]string `json:"configCopies,omitempty"`
}

// Canary is the template of the pods that are added beside the stable ones.
func (r Rollout) Canary() Template {
	pod := r.New.With(r.Labels, r.Annotations).object()
	if r.Kept.addTo(pod.Object); len(r.Relabel) > 0 {
		pod.SetLabels(names.Relabelled(pod.GetLabels(), r.Relabel))
	}
	Template(pod.Object).renameConfigs(r.ConfigCopies)
	return pod.Object
}

// Running picks the stable template. The workload's own history decides, because more people may be able to write the
// record; but where the two agree, the record's is as the owner wrote it.
func (r Rollout) Running(fromHistory Template) Template {
	if fromHistory == nil || fromHistory.Equal(r.Stable) {
		return r.Stable
	}
	return fromHistory
}

// The meanings of a partition: which pods it counts.
const (
	CountsUpdated = "updated"
	CountsKept    = "kept"
)
