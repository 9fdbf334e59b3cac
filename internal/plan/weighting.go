package plan

import (
	"cmp"

	"github.com/canary-step/canary-step/internal/yamldoc"
	"github.com/canary-step/canary-step/pkg/route"
)

// readWeighting gives the steps that have a weight their keepMatch and sticky, which default to the plan's. A step that
// keeps a match is given that match, so that it means the same where the plan takes over a release halfway.
func readWeighting(r *reader, doc yamldoc.Doc, steps []step) {
	var last []route.Match
	used := map[string]bool{}
	for i := range steps {
		s := &steps[i]
		on := func(key string) bool {
			own := s.at.Get(key)
			if r.on(own) && s.weight == nil {
				r.failf(own, "%s goes with a weight\nAdd one to the step, or remove the key.", key)
			}
			return s.weight != nil && r.on(cmp.Or(own, doc.Get(key)))
		}
		s.sticky, s.keepMatch = on("sticky"), on("keepMatch")
		if s.keepMatch && len(s.matches) == 0 {
			s.matches = last
		}
		if s.keepMatch = s.keepMatch && len(s.matches) > 0; !s.keepMatch && r.on(s.at.Get("keepMatch")) {
			r.failf(s.at.Get("keepMatch"), "there is no match to keep\nGive this step or the one before it a match.")
		}
		if s.size() != "" { // A step that only waits keeps the traffic of the one before it.
			last = s.matches
		}
		used["sticky"], used["keepMatch"] = used["sticky"] || s.sticky, used["keepMatch"] || s.keepMatch
	}
	for _, key := range []string{"keepMatch", "sticky"} {
		if r.on(doc.Get(key)) && !used[key] {
			r.notef("%s on line %d applies to no step: it needs one with a weight, and keepMatch a match before that", key, doc.Get(key).Line)
		}
	}
}
