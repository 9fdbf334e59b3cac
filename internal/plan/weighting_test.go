package plan

import (
	"strings"
	"testing"
)

func TestKeepMatchAndSticky(t *testing.T) {
	const testers = "{replicas: 1, match: {headers: {a: b}}}, "
	for text, want := range map[string][]string{
		"steps: [" + testers + "{weight: 20}]": {"replicas=1 header=a=b", "weight=20"},
		"keepMatch: true\nsticky: true\nsteps: [" + testers + "{weight: 20}, {weight: 50, keepMatch: false}, {weight: 60, sticky: false}]": {
			"replicas=1 header=a=b", "weight=20 keep-match=true sticky=true header=a=b", "weight=50 sticky=true", "weight=60",
		},
		"steps: [{weight: 5, match: {method: GET}, keepMatch: true}, {weight: 9, keepMatch: true}]": {
			"weight=5 keep-match=true method=GET", "weight=9 keep-match=true method=GET",
		},
	} {
		if got := outline(mustParse(t, head+text)); got != "workload=deployment/web\n"+strings.Join(want, " [0s]\n")+" [0s]" {
			t.Errorf("%s gives:\n%s", text, got)
		}
	}
	refused(t, head+"steps: [{replicas: 1, sticky: true}]", "2: .*goes with a weight")
	refused(t, head+"steps: [{weight: 1, keepMatch: true}]", "2: .*no match to keep")
	refused(t, head+"keepMatch: true\nsteps: [{weight: 1, keepMatch: false, match: {method: GET}}]", "3: .*replace each other")
	if notes := mustParse(t, head+"sticky: true\nsteps: [{replicas: 1}]").Notes; len(notes) != 1 {
		t.Errorf("a key that does nothing has the notes %q", notes)
	}
}
