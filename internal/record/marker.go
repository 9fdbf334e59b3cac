package record

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
)

const (
	// Marked is the label on every object that carries a marker.
	Marked = names.Prefix + "marked"
	// HoldLabel is on a workload that is held between releases. Its value is an epoch, as in a marker.
	HoldLabel = names.Prefix + "hold"

	markerPrefix   = names.Prefix + "release."
	releaseLabel   = names.Prefix + "release"
	epochLabel     = names.Prefix + "epoch"
	deliveredLabel = names.Prefix + "delivered"
	revisionLabel  = names.Prefix + "stable-revision"
)

// Marker goes on an object in the same write as our edit. It holds enough to undo the release without the record.
// Since it includes the epoch, marking an object again also makes every write that was prepared earlier fail.
type Marker struct {
	FormatVersion  int     `json:"formatVersion"`
	Workload       string  `json:"workload"`
	Release        string  `json:"release"`
	Epoch          int64   `json:"epoch"`
	StableRevision string  `json:"stableRevision,omitempty"`
	Network        Network `json:"network"`
	// Promoted is set once a Service may select the pods that a promotion keeps, and no others.
	Promoted bool `json:"promoted,omitempty"`
	// Delivered is kept on the workload only.
	Delivered bool `json:"-"`
	// Shift does for each traffic step, on routes, what Epoch does for each owner.
	Shift int `json:"shift,omitempty"`
}

// Marker returns the marker of the release in progress.
func (r *Record) Marker() Marker {
	version := formatVersion
	if r.Release.needsNewestMarker() {
		version = newestFormat
	}
	return Marker{
		FormatVersion: version, Workload: r.Workload, Release: r.Release.ID, Epoch: r.Epoch,
		StableRevision: r.Release.Rollout.StableRevision, Network: r.Release.Network, Delivered: r.Release.Delivered,
		Promoted: r.Release.Promoted && r.Release.Rollout.Style.Traits().KeepsPods,
	}
}

// IsMarked reports whether an object exists, and carries the marker of any release.
func IsMarked(obj *kube.Object) bool { return obj != nil && obj.GetLabels()[Marked] != "" }

// Foreign is the form of a workload's id on objects outside its namespace.
func Foreign(namespace, workloadID string) string { return namespace + ":" + workloadID }

// Home is the reverse of Foreign, for an id that was found on an object in a namespace.
func Home(namespace, id string) (home, workloadID string) {
	if home, workloadID, foreign := strings.Cut(id, ":"); foreign {
		return home, workloadID
	}
	return namespace, id
}

// markerKey differs by workload, since several may share a route.
func markerKey(workloadID string) string {
	return names.Prefix + names.Label(strings.TrimPrefix(markerPrefix, names.Prefix)+strings.ReplaceAll(workloadID, "/", "."))
}

// Put marks a Service or a route.
func (m Marker) Put(obj *kube.Object) {
	if disableFlux(obj) || m.Network.PinLabel != "" {
		m.FormatVersion = newestFormat // A binary that knows format 1 alone would leave either behind.
	}
	data, _ := json.Marshal(m) // Strings and numbers always encode.
	kube.SetAnnotation(obj, markerKey(m.Workload), string(data))
	kube.SetLabel(obj, Marked, "true")
}

// Remove takes this workload's marker off a Service or a route.
func (m Marker) Remove(obj *kube.Object) {
	kube.SetAnnotation(obj, markerKey(m.Workload), "")
	for key := range obj.GetAnnotations() {
		if strings.HasPrefix(key, markerPrefix) {
			return
		}
	}
	kube.SetLabel(obj, Marked, "")
	enableFlux(obj)
}

// PutOnWorkload marks a workload. It uses labels, because controllers copy a workload's annotations into its revision
// history, from where kubectl rollout undo would bring them back.
func (m Marker) PutOnWorkload(obj *kube.Object) {
	kube.SetLabel(obj, Marked, "true")
	kube.SetLabel(obj, releaseLabel, names.Label(m.Release))
	kube.SetLabel(obj, epochLabel, strconv.FormatInt(m.Epoch, 10))
	kube.SetLabel(obj, revisionLabel, m.StableRevision)
	if kube.SetLabel(obj, deliveredLabel, ""); m.Delivered {
		kube.SetLabel(obj, deliveredLabel, "true")
	}
}

// RemoveFromWorkload is the reverse of PutOnWorkload and MarkHeld.
func RemoveFromWorkload(obj *kube.Object) {
	for _, key := range []string{Marked, releaseLabel, epochLabel, revisionLabel, deliveredLabel, HoldLabel} {
		kube.SetLabel(obj, key, "")
	}
}

// MarkerOn returns a workload's marker from any object, or nil if it carries none.
func MarkerOn(obj *kube.Object, workloadID string) (*Marker, error) {
	if obj == nil {
		return nil, nil
	}
	if labels := obj.GetLabels(); labels[epochLabel] != "" {
		epoch, _ := strconv.ParseInt(labels[epochLabel], 10, 64) // An unreadable epoch is an old one.
		return &Marker{
			FormatVersion: formatVersion, Workload: workloadID, Release: labels[releaseLabel], Epoch: epoch,
			StableRevision: labels[revisionLabel], Delivered: labels[deliveredLabel] != "",
		}, nil
	}
	return readMarker(obj, markerKey(workloadID))
}

// Workloads returns the workloads whose releases have marked a Service or a route.
func Workloads(obj *kube.Object) (ids []string, err error) {
	for key := range obj.GetAnnotations() {
		if strings.HasPrefix(key, markerPrefix) {
			marker, err := readMarker(obj, key)
			if err != nil {
				return nil, err
			}
			if marker != nil {
				ids = append(ids, marker.Workload)
			}
		}
	}
	return ids, nil
}

func readMarker(obj *kube.Object, key string) (*Marker, error) {
	text := obj.GetAnnotations()[key]
	if text == "" {
		return nil, nil
	}
	marker := &Marker{}
	err := json.Unmarshal([]byte(text), marker)
	where := "the annotation " + key + " of " + obj.GetKind() + "/" + obj.GetName()
	if marker.FormatVersion > newestFormat {
		return nil, errNewer(where, marker.FormatVersion, newestFormat)
	} else if err != nil {
		return nil, fault.Invalid.Errorf("%s is damaged: %w\nSee docs/recovery.md.", where, err)
	}
	return marker, nil
}

// MarkHeld is the mark of a workload that is held between releases.
func (r *Record) MarkHeld(obj *kube.Object) {
	RemoveFromWorkload(obj)
	kube.SetLabel(obj, HoldLabel, strconv.FormatInt(r.Epoch, 10))
}
