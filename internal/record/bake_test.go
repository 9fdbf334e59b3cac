package record

import "testing"

// An older binary would drop the bake, and so take a promotion that has not passed it for the release's end.
func TestARecordHasFormat2UntilItsBakeIsSettled(t *testing.T) {
	promoted := func(verdict string, later ...Entry) *Record {
		baked := Entry{ID: "a", Phase: Succeeded, Bake: &Bake{Promotion: "a", Verdict: verdict}}
		return &Record{Promotion: &Promotion{Release: "a"}, History: append(later, baked)}
	}
	for name, tc := range map[string]struct {
		record *Record
		want   int
	}{
		"noted":                        {&Record{Release: &Release{ID: "a", Bake: &Bake{Promotion: "a"}}}, 2},
		"running":                      {promoted(""), 2},
		"failed":                       {promoted("fail"), 2},
		"failed, and a fix is aborted": {promoted("fail", Entry{ID: "b", Phase: Aborted}), 2},
		"passed":                       {promoted("pass"), 1},
		"undone":                       {promoted("fail", Entry{ID: "undo-3", Phase: Aborted, Undo: true}), 1},
		"followed by a promotion":      {promoted("", Entry{ID: "b", Phase: Succeeded}), 1},
	} {
		if _, _, err := encode(tc.record); err != nil || tc.record.FormatVersion != tc.want {
			t.Errorf("%s: got format %d, %v", name, tc.record.FormatVersion, err)
		}
	}
}
