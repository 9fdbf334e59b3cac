package steps

import (
	"testing"

	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

func releaseOf(id, image string) *record.Release {
	return &record.Release{ID: id, Rollout: workload.Rollout{New: workload.Template{"image": image}}}
}

func TestSupersede(t *testing.T) {
	for name, tc := range map[string]struct {
		image, stopped string
		labels         map[string]string
		drifted        bool
		ending, want   record.Phase
	}{
		"the same template is adopted": {image: "v2"},
		"another template":             {image: "v3", want: record.Aborted},
		"other canary labels":          {image: "v2", labels: map[string]string{"a": "b"}, want: record.Aborted},
		"drifted":                      {image: "v2", drifted: true, want: record.Aborted},
		"stopped":                      {image: "v2", stopped: "failed", want: record.Aborted},
		"a promotion is finished":      {image: "v2", ending: record.Succeeded, want: record.Succeeded},
	} {
		older, draft := releaseOf("old", "v2"), releaseOf("new", tc.image)
		older.Ending, older.Stopped, draft.Rollout.Labels = tc.ending, tc.stopped, tc.labels
		rec := &record.Record{Release: older}
		supersede(rec, draft, !tc.drifted)
		_, fenced := rec.IsFenced("old")
		if !fenced || older.Owner() != "new" || older.Ending != tc.want || (older.ID == "new") != (tc.want == "") {
			t.Errorf("%s: fenced %v, %+v", name, fenced, older)
		}
	}
}

func TestSupersedeFencesAnEarlierSuccessor(t *testing.T) {
	rec := &record.Record{Release: releaseOf("first", "v2")}
	supersede(rec, releaseOf("second", "v3"), true)
	supersede(rec, releaseOf("third", "v4"), true)
	for id, want := range map[string]bool{"first": true, "second": true, "third": false} {
		if _, fenced := rec.IsFenced(id); fenced != want {
			t.Errorf("%s: fenced is %v", id, fenced)
		}
	}
}
