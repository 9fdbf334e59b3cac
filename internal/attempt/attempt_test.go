package attempt

import (
	"testing"
	"time"

	"github.com/canary-step/canary-step/internal/record"
)

// after returns a record whose releases have ended in this order.
func after(entries ...record.Entry) *record.Record {
	rec := &record.Record{}
	for _, entry := range entries {
		rec.History = append([]record.Entry{entry}, rec.History...)
		if rec.Fence(entry.ID, entry.Phase); entry.Phase == record.Succeeded {
			rec.Promotion = &record.Promotion{Release: entry.ID}
		}
	}
	return rec
}

func promoted(id string) record.Entry {
	return record.Entry{ID: id, Phase: record.Succeeded, Wave: &record.Wave{}}
}

func aborted(id string) record.Entry { return record.Entry{ID: id, Phase: record.Aborted} }

func during(rel record.Release, rec *record.Record) *record.Record {
	rec.Release = &rel
	return rec
}

func TestLast(t *testing.T) {
	forgotten := after(promoted("r"))
	forgotten.History = nil
	for name, c := range map[string]struct {
		records    []*record.Record
		id         string
		standing   Standing
		unfinished bool
	}{
		"no record":                        {[]*record.Record{after()}, "r", Pending, false},
		"another's promotion":              {[]*record.Record{after(promoted("other"))}, "r", Pending, false},
		"promoted":                         {[]*record.Record{after(promoted("r"))}, "r", Passed, false},
		"promoted with no waves":           {[]*record.Record{after(record.Entry{ID: "r", Phase: record.Succeeded})}, "r", Replaced, false},
		"gone from the history":            {[]*record.Record{forgotten}, "r", Replaced, false},
		"a later canary failed":            {[]*record.Record{after(promoted("r"), aborted("other"))}, "r", Passed, false},
		"a later promotion":                {[]*record.Record{after(promoted("r"), promoted("other"))}, "r", Replaced, false},
		"a later hand-back":                {[]*record.Record{after(promoted("r"), record.Entry{ID: "other", Phase: record.HandedBack})}, "r", Replaced, false},
		"an older binary's undo":           {[]*record.Record{after(promoted("r"), record.Entry{ID: "undo-3", Phase: record.Aborted, Undo: true})}, "r", Replaced, false},
		"another is promoting":             {[]*record.Record{during(record.Release{ID: "other", Ending: record.Succeeded}, after(promoted("r")))}, "r", Replaced, false},
		"superseded":                       {[]*record.Record{after(record.Entry{ID: "r", Phase: record.Aborted, Successor: "other"})}, "r", Replaced, false},
		"promoting":                        {[]*record.Record{during(record.Release{ID: "r", Ending: record.Succeeded}, after())}, "r", Running, true},
		"ending another":                   {[]*record.Record{during(record.Release{ID: "other", Successor: "r", Ending: record.Aborted}, after())}, "r", Running, true},
		"stopped":                          {[]*record.Record{during(record.Release{ID: "r", Stopped: "rejected"}, after())}, "r", Failed, true},
		"the third try":                    {[]*record.Record{after(aborted("r"), aborted("r.try-2"), promoted("r.try-3"))}, "r.try-3", Passed, false},
		"one of two workloads":             {[]*record.Record{after(promoted("r")), after()}, "r", Running, false},
		"one promoted and one rolled back": {[]*record.Record{after(promoted("r")), after(aborted("r"))}, "r", Failed, true},
	} {
		if got := Last(c.records, "r"); got.ID != c.id || got.Standing != c.standing || got.Unfinished != c.unfinished {
			t.Errorf("%s: got %+v, want %+v", name, got, c)
		}
	}
}

func TestATargetIsPromotedWhenItsLastWorkloadIs(t *testing.T) {
	first, last := promoted("r"), promoted("r")
	first.Ended, last.Ended = time.Unix(0, 0), time.Unix(600, 0)
	if got := Last([]*record.Record{after(first), after(last)}, "r").Entry; !got.Ended.Equal(last.Ended) || got.Wave != first.Wave {
		t.Errorf("got %+v", got)
	}
}
