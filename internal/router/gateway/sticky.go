package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
	"github.com/canary-step/canary-step/internal/router/lists"
)

const responseFilter = "ResponseHeaderModifier"

// applySticky takes sticky sessions off, makes the rest of the edit, and puts them on again if t has them.
func applySticky(p pair, obj *unstructured.Unstructured, t router.Traffic) (*unstructured.Unstructured, error) {
	if err := cmp.Or(t.Validate(), p.validate(t)); err != nil {
		return nil, err
	}
	bare := obj.DeepCopy()
	if rules := withoutCookies(p, rulesOf(bare)); len(rules) > 0 {
		edit.SetChildren(edit.Child(bare.Object, "spec"), "rules", rules)
	} else if len(rulesOf(obj)) > 0 {
		edit.SetChildren(edit.Child(bare.Object, "spec"), "rules", p.noRules()) // The owner removed every rule but ours.
	}
	out, err := p.apply(bare, t)
	if err != nil || t.Sticky == nil {
		return out, err
	}
	key := edit.MarkerKey(out, p.Split)
	m, err := edit.ReadMarker[[]savedRule](out, key)
	if err != nil {
		return nil, err
	}
	plain := disguisedRules(p, out)
	rules, err := withCookies(p, edit.CloneAll(plain), p.remove(edit.CloneAll(plain), m), t)
	if err != nil {
		return nil, err
	}
	if err := p.checkOthers(plain, rules, edit.OtherMarkers[[]savedRule](out, key)); err != nil {
		return nil, err
	}
	revealRefs(rules...)
	if m != nil {
		m.Format = edit.NewestFormat
		edit.WriteMarker(out, key, m)
	}
	// Rules that were added after ours are no reason to move ours.
	encode := func(rule object) string { return edit.Encode(rule) }
	if live := rulesOf(obj); len(live) == len(rules) && slices.Equal(lists.SetOf(live, encode), lists.SetOf(rules, encode)) && checkCookieRules(p, live, t) == nil {
		rules = edit.CloneAll(live)
	}
	edit.SetChildren(edit.Child(out.Object, "spec"), "rules", rules)
	return out, checkCookieRules(p, rules, t)
}

// isCookieRule reports whether the rule is one of ours for the browsers that have a side.
func isCookieRule(p pair, rule object) bool {
	return slices.ContainsFunc(requestsOf(rule), func(r request) bool {
		return slices.ContainsFunc(r.conditions, func(c router.Condition) bool { return edit.TestsOurCookie(p.Split, c.Value) })
	})
}

// withoutCookies edits the rules in place.
func withoutCookies(p pair, rules []object) []object {
	rules = slices.DeleteFunc(rules, func(rule object) bool { return isCookieRule(p, rule) })
	ours := func(filter object) bool {
		return slices.ContainsFunc(edit.Children(edit.Child(filter, "responseHeaderModifier"), "add"), func(header object) bool {
			return edit.SetsOurCookie(p.Split, edit.StringOr(header, "value", ""))
		})
	}
	for _, rule := range rules {
		for _, ref := range backends(rule) {
			if filters := edit.Children(ref, "filters"); slices.ContainsFunc(filters, ours) {
				if edit.SetChildren(ref, "filters", slices.DeleteFunc(filters, ours)); len(filters) == 1 {
					delete(ref, "filters")
				}
			}
		}
	}
	return rules
}

// withCookies adds to rules, which have the weight, a copy of each of the owner's for each cookie.
func withCookies(p pair, rules, owners []object, t router.Traffic) ([]object, error) {
	for i, rule := range owners {
		if total(rule, p.isStable) == 0 {
			continue
		}
		if total(rule, func(ref object) bool { return !p.isStable(ref) }) > 0 {
			return nil, fault.Invalid.Errorf("spec.rules[%d] also sends to other backends, between which a browser would still flip\n"+
				"Give Service %s a rule of its own, or leave out --sticky.", i, p.Stable)
		}
		if rule["sessionPersistence"] != nil {
			return nil, fault.Invalid.Errorf("spec.rules[%d] has sessionPersistence, which its copies would not share with it\n"+
				"Leave out --sticky: the rule keeps its sessions already.", i)
		}
		for _, cookie := range edit.CookieRules(p.Split, t) {
			made, err := cookieRule(p, rule, cookie)
			if err != nil {
				return nil, fmt.Errorf("spec.rules[%d] cannot be sticky: %w", i, err)
			}
			if name := edit.StringOr(rule, "name", ""); name != "" {
				made["name"] = edit.UniqueName(name, rules)
			}
			rules = append(rules, made)
		}
	}
	matches := 0
	for i, rule := range rules {
		if err := setCookies(p, rule, t); err != nil {
			return nil, fmt.Errorf("spec.rules[%d] %w", i, err)
		}
		matches += len(requestsOf(rule))
	}
	if len(rules) > maxRules || matches > maxRouteMatches {
		return nil, fault.Invalid.Errorf("sticky sessions need %d rules with %d matches, and the limits are %d and %d\n"+
			"Move some rules to another route, or leave out --sticky.", len(rules), matches, maxRules, maxRouteMatches)
	}
	return rules, nil
}

func cookieRule(p pair, rule object, cookie edit.CookieRule) (object, error) {
	var matches []object
	for _, original := range matchesOr(rule, p.matchAll()) {
		if _, taken := requestOf(original).on(edit.Lower(cookie.Match[0])); taken {
			return nil, fault.Invalid.Errorf("it tests the Cookie header already, and a match can do so only once\nLeave out --sticky.")
		}
		match, err := narrow(original, cookie.Match)
		if err != nil {
			return nil, err
		}
		matches = append(matches, match)
	}
	if cookie.Weight == 100 {
		return p.copyRule(rule, matches), nil
	}
	made := edit.Clone(rule)
	if edit.SetChildren(made, "matches", matches); cookie.Weight == 0 {
		return made, nil
	}
	_, err := p.addWeights([]object{made}, nil, cookie.Weight)
	return made, err
}

// setCookies gives every reference to a side that side's cookie, in our copies too: Traefik keeps one list of filters
// for each Service, whichever rule it reads last.
func setCookies(p pair, rule object, t router.Traffic) error {
	stable, canary := edit.Cookies(p.Split, t)
	for _, ref := range backends(rule) {
		value, filters := stable, edit.Children(ref, "filters")
		if p.isCanary(ref) {
			value = canary
		} else if !p.isStable(ref) {
			continue
		}
		if len(filters) == maxFilters || slices.ContainsFunc(filters, func(filter object) bool { return filter["type"] == responseFilter }) {
			return fault.Invalid.Errorf("has a backendRef with no room for another %s, which would set the cookie\nMove its filters to the rule, or leave out --sticky.", responseFilter)
		}
		edit.SetChildren(ref, "filters", append(filters, object{
			"type": responseFilter, "responseHeaderModifier": object{"add": []any{object{"name": edit.SetCookie, "value": value}}},
		}))
	}
	return nil
}

// checkCookieRules refuses rules for cookies that take requests from the owner's other rules, or from our match.
func checkCookieRules(p pair, rules []object, t router.Traffic) error {
	var owners, cookies, matched []placed
	for i, rule := range rules {
		list := &owners
		if isCookieRule(p, rule) {
			list = &cookies
		} else if p.isCopy(rule, nil, &gatewayMarker{Matches: t.Matches}) {
			list = &matched
		}
		for _, r := range requestsOf(rule) {
			*list = append(*list, placed{r, i})
		}
	}
	var copies []narrowed
	for _, c := range cookies {
		which := slices.IndexFunc(edit.CookieRules(p.Split, t), func(cookie edit.CookieRule) bool { return c.implies(cookie.Match) })
		// Of equal matches the first gets the requests, and so does its copy.
		from := slices.IndexFunc(owners, func(o placed) bool {
			return total(rules[o.rule], p.isStable) > 0 && len(o.conditions) == len(c.conditions)-1 && c.narrows(o.request)
		})
		if from >= 0 {
			copies = append(copies, narrowed{c, owners[from], which})
		}
	}
	for _, k := range p.rankings() {
		for _, c := range copies {
			if slices.ContainsFunc(matched, func(m placed) bool { return m.narrows(c.from.request) && !k.beats(m, c.placed) }) {
				return fault.Invalid.Errorf("the cookie of sticky sessions would outrank the match%s\nAdd a header to the match, or leave out --sticky.", k.where)
			}
		}
	}
	if err := checkShadowing(p.rankings(), owners, copies); err != nil {
		return fmt.Errorf("sticky sessions match on a cookie, and %w", err)
	}
	return nil
}
