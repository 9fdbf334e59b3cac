package traefik

import (
	"slices"

	"github.com/canary-step/canary-step/internal/router/edit"
)

// scale makes any percentage of a weight a whole number.
const scale = 100

// savedRule holds a rule's weights as its owner wrote them, with nil for none.
type savedRule struct {
	Match   string   `json:"match"` // a digest
	Weights []*int64 `json:"weights"`
}

// weightOf is a service's effective weight. A lone one gets everything, whatever is written.
func weightOf(rule, ref object) int64 {
	if len(services(rule)) == 1 {
		return 1
	}
	return max(edit.NumberOr(ref, "weight", 1), 0)
}

// addWeights splits the Service's share in every rule, in place.
func addWeights(p pair, rules []object, w int64) (saved []savedRule) {
	for _, rule := range rules {
		if w == 0 || p.total(rule, p.Stable) == 0 {
			continue
		}
		s := savedRule{Match: edit.Digest(matchOf(rule))}
		var split []object
		for _, ref := range services(rule) {
			var written *int64
			if ref["weight"] != nil {
				written = new(edit.NumberOr(ref, "weight", 0))
			}
			weight := weightOf(rule, ref)
			s.Weights, split, ref["weight"] = append(s.Weights, written), append(split, ref), weight*scale
			if p.is(ref, p.Stable) && weight > 0 {
				canary := edit.Clone(ref)
				canary["name"], canary["weight"], ref["weight"] = p.Canary, weight*w, weight*(scale-w)
				split = append(split, canary)
			}
		}
		edit.SetChildren(rule, "services", split)
		saved = append(saved, s)
	}
	return saved
}

// removeWeights folds the canary away in place, and restores the owner's weights where they are still as we scaled them.
// Elsewhere every service keeps the share that it has now.
func removeWeights(p pair, rules []object, saved []savedRule) {
	saved = slices.Clone(saved)
	for _, rule := range rules {
		same := func(s savedRule) bool { return s.Match == edit.Digest(matchOf(rule)) }
		// A rule of ours from which someone has removed the Service must not be left with a canary that is about to go.
		orphaned := slices.ContainsFunc(saved, same) && !slices.ContainsFunc(rules, func(other object) bool {
			return matchOf(other) == matchOf(rule) && p.names(other, p.Stable)
		})
		if p.total(rule, p.Canary) == 0 || !p.names(rule, p.Stable) && !orphaned {
			continue
		}
		fold(p, rule)
		i := slices.IndexFunc(saved, func(s savedRule) bool { return same(s) && s.fits(rule) })
		if refs := services(rule); i >= 0 {
			saved[i].restore(refs)
			saved = slices.Delete(saved, i, i+1)
		} else if len(refs) == 1 {
			delete(refs[0], "weight")
		}
	}
}

// fold gives each canary's weight back to the service that it was split from, which stands before it unless the owner
// has moved them. One with weight 0 is the owner's.
func fold(p pair, rule object) {
	refs := services(rule)
	var kept []object
	for i, ref := range refs {
		partner := slices.IndexFunc(refs, func(other object) bool { return p.is(other, p.Stable) })
		if i > 0 && p.is(refs[i-1], p.Stable) {
			partner = i - 1
		}
		switch {
		case !p.is(ref, p.Canary) || weightOf(rule, ref) == 0:
			kept = append(kept, ref)
		case partner >= 0:
			refs[partner]["weight"] = weightOf(rule, refs[partner]) + weightOf(rule, ref)
		default:
			ref["name"], kept = p.Stable, append(kept, ref)
		}
	}
	edit.SetChildren(rule, "services", kept)
}

func (s savedRule) fits(rule object) bool {
	return slices.EqualFunc(services(rule), s.Weights, func(ref object, written *int64) bool {
		return len(s.Weights) == 1 || written == nil && weightOf(rule, ref) == scale || written != nil && weightOf(rule, ref) == *written*scale
	})
}

func (s savedRule) restore(refs []object) {
	for i, ref := range refs {
		if delete(ref, "weight"); s.Weights[i] != nil {
			ref["weight"] = *s.Weights[i]
		}
	}
}
