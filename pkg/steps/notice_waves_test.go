package steps

import (
	"testing"

	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

func TestAStopBetweenWavesIsToldOnce(t *testing.T) {
	ref, _ := workload.Parse("shop", "deployment/web")
	with := func(why string) *record.Record {
		return &record.Record{History: []record.Entry{{ID: "r1", Phase: record.Succeeded, Wave: &record.Wave{Stopped: why}}}}
	}
	told := noticesOf(ref, with(""), with("gate wave-1 was rejected"))
	if len(told) != 1 || told[0].Event != EventStopped || told[0].Message != "does not go on to the next wave: gate wave-1 was rejected" {
		t.Errorf("got %+v", told)
	}
	if again := noticesOf(ref, with("gate wave-1 was rejected"), with("gate wave-1 was rejected")); len(again) > 0 {
		t.Errorf("a later write tells %+v", again)
	}
}
