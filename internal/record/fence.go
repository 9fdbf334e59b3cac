package record

import (
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/names"
)

const maxFenced = 1000

func fencePrefix(id string) string { return names.Digest(names.Label(id)) + ":" }

// Fence bars a run from writing again. how is the phase in which its release ended, or none if it lost the release.
func (r *Record) Fence(id string, how Phase) {
	prefix := fencePrefix(id)
	r.Fenced = slices.DeleteFunc(r.Fenced, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
	r.Fenced = append(r.Fenced, prefix+string(how))
	r.Fenced = r.Fenced[max(len(r.Fenced)-maxFenced, 0):]
}

// IsFenced reports whether a run is barred, and how its release ended.
func (r *Record) IsFenced(id string) (how Phase, fenced bool) {
	prefix := fencePrefix(id)
	for _, entry := range r.Fenced {
		if how, found := strings.CutPrefix(entry, prefix); found {
			return Phase(how), true
		}
	}
	return "", false
}

// Ended reports whether a run's release has come to an end.
func (r *Record) Ended(id string) bool {
	how, _ := r.IsFenced(id)
	return how != ""
}
