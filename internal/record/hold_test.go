package record

import (
	"testing"

	"github.com/canary-step/canary-step/pkg/workload"
)

func TestWhenAHoldOutlastsItsRelease(t *testing.T) {
	rejected := &Hold{Rejected: []string{"digest"}}
	theirs := workload.Rollout{Keep: workload.Template{"spec": "theirs"}}
	for name, tc := range map[string]struct {
		hold    *Hold
		release Release
		fenced  string
		stays   bool
	}{
		"no hold":                             {nil, Release{Ending: Aborted, Delivered: true}, "", false},
		"promoted":                            {&Hold{}, Release{Ending: Succeeded, Delivered: true}, "", false},
		"promoted with --keep":                {&Hold{Keep: true}, Release{Ending: Succeeded}, "", true},
		"handed back with --keep":             {&Hold{Keep: true}, Release{Ending: HandedBack}, "", false},
		"a delivery is aborted":               {&Hold{}, Release{Ending: Aborted, Delivered: true}, "", true},
		"a delivery of what ran is aborted":   {&Hold{}, Release{Ending: Aborted, Delivered: true, Unchanged: true}, "", false},
		"an image is aborted":                 {&Hold{}, Release{Ending: Aborted}, "", false},
		"a template was put aside":            {&Hold{}, Release{Ending: Aborted, Rollout: theirs}, "", true},
		"an image over a rejected template":   {rejected, Release{Ending: Succeeded}, "", true},
		"a delivery over a rejected one":      {rejected, Release{Ending: Succeeded, Delivered: true}, "", false},
		"nothing arrived over a rejected one": {rejected, Release{Ending: Succeeded, Delivered: true, Unchanged: true}, "", true},
		"an image on top of a rejected one":   {rejected, Release{Ending: Succeeded, Delivered: true, Rollout: workload.Rollout{From: "digest"}}, "", true},
		"aborted over a superseded one":       {&Hold{Superseded: true}, Release{Ending: Aborted}, "", true},
		"aborted over a rejected one":         {rejected, Release{Ending: Aborted}, "", true},
		"a successor waits":                   {&Hold{}, Release{Ending: Aborted, Successor: "r2"}, "", true},
		"the successor was aborted":           {&Hold{}, Release{Ending: Aborted, Successor: "r2"}, "r2", false},
		"leftovers of an ended release":       {&Hold{}, Release{ID: "r1", Ending: HandedBack}, "r1", true},
	} {
		rec := Record{Hold: tc.hold, Release: &tc.release}
		if tc.fenced != "" {
			rec.Fence(tc.fenced, Aborted)
		}
		if rec.HoldStays() != tc.stays {
			t.Errorf("%s: got %t", name, !tc.stays)
		}
	}
}
