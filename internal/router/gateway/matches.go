package gateway

import (
	"fmt"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

// ruleCopy is a rule that sends matching requests to the canary, with the origin of each of its matches.
type ruleCopy struct {
	rule    object
	matches []narrowed
}

// addMatches appends a narrowed copy of each rule that sends traffic to the Service.
func (p pair) addMatches(rules []object, matches []router.Match) ([]object, error) {
	// Gateway API 1.0 and 1.1 serve v1 with the old limit, so larger rules are the last resort.
	copies, err := p.copyRules(rules, matches, oldRuleMatches)
	if err == nil && !p.older && len(rules)+len(copies) > maxRules {
		copies, err = p.copyRules(rules, matches, maxRuleMatches)
	}
	if err != nil {
		return nil, err
	}
	owners := p.ownersMatches(rules)
	var ours []narrowed
	for _, c := range copies {
		if name := edit.StringOr(c.rule, "name", ""); name != "" {
			c.rule["name"] = edit.UniqueName(name, rules)
		}
		ours = append(ours, c.at(len(rules))...)
		rules = append(rules, c.rule)
	}
	if len(rules) > maxRules {
		return nil, fault.Invalid.Errorf("the match needs %d more rules, which makes %d, and the limit is %d\nMove some rules to another route, or use set-weight.",
			len(copies), len(rules), maxRules)
	}
	if n := len(owners) + len(ours); n > maxRouteMatches {
		return nil, fault.Invalid.Errorf("the route would have %d matches and the limit is %d\nMove some rules to another route, or use set-weight.",
			n, maxRouteMatches)
	}
	return rules, checkShadowing(p.rankings(), owners, ours)
}

// at returns the copy's matches as they rank when it is the rule at index.
func (c ruleCopy) at(index int) []narrowed {
	out := slices.Clone(c.matches)
	for i := range out {
		out[i].rule = index
	}
	return out
}

func (p pair) ownersMatches(rules []object) []placed {
	var out []placed
	for i, rule := range rules {
		if !p.canaryOnly(rule) {
			for _, r := range requestsOf(rule) {
				out = append(out, placed{r, i})
			}
		}
	}
	return out
}

// copyRules puts at most limit matches into each copy.
func (p pair) copyRules(rules []object, matches []router.Match, limit int) ([]ruleCopy, error) {
	for _, m := range matches {
		if _, err := narrow(p.matchAll(), m); err != nil {
			return nil, err
		}
	}
	var copies []ruleCopy
	used := make([]bool, len(matches))
	serving := false
	for i, rule := range rules {
		if total(rule, p.isStable) == 0 {
			continue
		}
		serving = true
		specs, origins, err := p.narrowRule(rule, i, matches)
		if err != nil {
			return nil, fmt.Errorf("spec.rules[%d]: %w", i, err)
		}
		for _, o := range origins {
			used[o.match] = true
		}
		size := limit
		if rewritesPrefix(rule) {
			size = 1
		}
		for start := 0; start < len(specs); start += size {
			end := min(start+size, len(specs))
			copies = append(copies, ruleCopy{p.copyRule(rule, specs[start:end]), origins[start:end]})
		}
	}
	if i := slices.Index(used, false); serving && i >= 0 {
		return nil, fault.Invalid.Errorf("%s contradicts every rule of Service %s, so no request would match\nChange the conditions, or leave this route out by naming the others with --route.",
			matches[i].Text(), p.Stable)
	}
	return copies, nil
}

// narrowRule ANDs each of the rule's matches with each of ours, leaving out the impossible ones.
func (p pair) narrowRule(rule object, index int, matches []router.Match) (specs []object, origins []narrowed, err error) {
	for _, original := range matchesOr(rule, p.matchAll()) {
		from := placed{requestOf(original), index}
		for i, m := range matches {
			if from.implies(m) {
				return nil, nil, fault.Invalid.Errorf("the rule already requires %s, so a copy of it would never be chosen\nAdd another condition, or use set-weight.", m.Text())
			}
			spec, err := narrow(original, m)
			if err != nil {
				return nil, nil, err
			}
			if spec != nil {
				specs = append(specs, spec)
				origins = append(origins, narrowed{placed{request: requestOf(spec)}, from, i})
			}
		}
	}
	return specs, origins, nil
}

func (p pair) copyRule(rule object, matches []object) object {
	out := edit.Clone(rule)
	edit.SetChildren(out, "matches", matches)
	for _, ref := range backends(out) {
		if p.isStable(ref) {
			ref["name"] = p.Canary
		}
	}
	return out
}

// rewritesPrefix reports whether a filter of the rule or of a backend limits the rule to a single match.
func rewritesPrefix(rule object) bool {
	for _, holder := range filterHolders(rule) {
		for _, filter := range edit.Children(holder, "filters") {
			for _, field := range []string{"urlRewrite", "requestRedirect"} {
				if edit.Child(edit.Child(filter, field), "path")["type"] == "ReplacePrefixMatch" {
					return true
				}
			}
		}
	}
	return false
}

func (p pair) canaryOnly(rule object) bool { return p.namesCanary(rule) && !p.namesStable(rule) }

// isCopy recognises our rules by content, which survives reordering, renaming and being copied by another release.
// They name the canary in place of the Service, and require what the marker says or, without one, more than an original does.
func (p pair) isCopy(rule object, rules []object, m *gatewayMarker) bool {
	return p.canaryOnly(rule) && !slices.ContainsFunc(requestsOf(rule), func(r request) bool {
		if m != nil {
			return !slices.ContainsFunc(m.Matches, r.implies)
		}
		_, found := p.addedTo(r, rules)
		return !found
	})
}

// addedTo returns what r requires beyond the closest of the Service's matches that it narrows.
// If it narrows none, that is all of its conditions.
func (p pair) addedTo(r request, rules []object) (extra router.Match, found bool) {
	extra = slices.Clone(r.conditions)
	for _, rule := range rules {
		for _, o := range requestsOf(rule) {
			if !p.namesStable(rule) || !r.narrows(o) {
				continue
			}
			if rest := slices.DeleteFunc(slices.Clone(r.conditions), o.has); len(rest) > 0 && len(rest) <= len(extra) {
				extra, found = rest, true
			}
		}
	}
	for i, c := range extra {
		extra[i] = edit.Raise(c)
	}
	return extra, found
}

// matchesHold reports whether the canary's rules are the copies that the owner's rules call for, and harmless where they stand.
func (p pair) matchesHold(rules []object, matches []router.Match) bool {
	copies, err := p.copyRules(rules, matches, maxRuleMatches)
	if err != nil {
		return false
	}
	// Each match is compared with what its rule does, since ORed matches may be spread over rules in any way.
	type effect struct{ match, action string }
	live := map[effect][]int{}
	for i, rule := range rules {
		if !p.namesCanary(rule) {
			continue
		}
		for _, r := range requestsOf(rule) {
			e := effect{r.key(), action(rule)}
			live[e] = append(live[e], i)
		}
	}
	var ours []narrowed
	wanted := map[effect]bool{}
	for _, c := range copies {
		for _, n := range c.matches {
			e := effect{n.key(), action(c.rule)}
			if len(live[e]) == 0 {
				return false
			}
			n.rule, wanted[e] = live[e][0], true
			if len(live[e]) > 1 {
				live[e] = live[e][1:]
			}
			ours = append(ours, n)
		}
	}
	return len(wanted) == len(live) && checkShadowing(p.rankings(), p.ownersMatches(rules), ours) == nil
}

// action identifies what a rule does with a request, whatever its name and the scale of its weights.
func action(rule object) string {
	rule = edit.Clone(rule)
	revealRefs(rule)
	delete(rule, "name")
	delete(rule, "matches")
	reduce(backends(rule))
	return edit.Encode(rule)
}
