package record

import (
	"encoding/json"
	"testing"

	"github.com/canary-step/canary-step/pkg/route"
)

func TestOlderBinariesRefuseAWeightWithAMatchOrACookie(t *testing.T) {
	sticky := route.Weighted(20, false, true)
	both := route.Traffic{Weight: 20, KeepMatch: true, Matches: []route.Match{{{Type: route.Method, Value: "GET"}}}}
	for _, traffic := range []route.Traffic{sticky, both} {
		if rec := (&Record{Release: &Release{Traffic: traffic}}); !rec.needsNewestFormat() {
			t.Errorf("a record at %s has format 1", traffic)
		}
	}
	// The route may keep its cookies after the record has let go of them, or is lost.
	noted, ref := Route{Kind: "HTTPRoute"}, Route{}
	noted.Remember(sticky)
	if stored, err := json.Marshal(noted); err != nil || json.Unmarshal(stored, &ref) != nil {
		t.Fatalf("the route is stored as %s: %v", stored, err)
	}
	if rec := (&Record{Release: &Release{Network: Network{Routes: []Route{ref}}}}); !rec.needsNewestFormat() || rec.Marker().FormatVersion != newestFormat {
		t.Error("a route that was sticky has format 1")
	}
}
