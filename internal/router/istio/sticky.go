package istio

import (
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

// isCookieRule reports whether the rule is one of ours for the browsers that have a side.
func isCookieRule(p meshPair, rule object) bool {
	return slices.ContainsFunc(entriesOf(rule), func(entry object) bool {
		return edit.TestsOurCookie(p.Split, edit.StringOr(edit.Child(edit.Child(entry, "headers"), "cookie"), "regex", ""))
	})
}

// addCookieRules puts a copy for each cookie directly before each rule of the Service, and so after the copy for a match.
func addCookieRules(p meshPair, spec object, t router.Traffic) error {
	rules := edit.Children(spec, "http")
	var out []object
	for i, rule := range rules {
		if !p.feedsStable(rule) {
			out = append(out, rule)
			continue
		}
		if len(slices.DeleteFunc(targets(rule), func(target object) bool { return meshWeight(rule, target) == 0 })) > 1 {
			return fault.Invalid.Errorf("spec.http[%d] has several destinations, between which a browser would still flip\n"+
				"Give Service %s a rule of its own, or leave out --sticky.", i, p.Stable)
		}
		for _, cookie := range edit.CookieRules(p.Split, t) {
			made, err := cookieRule(p, rule, cookie, slices.Concat(out, rules))
			if err != nil {
				return fault.Invalid.Errorf("spec.http[%d] cannot be sticky: %w", i, err)
			}
			out = append(out, made)
		}
		out = append(out, rule)
	}
	edit.SetChildren(spec, "http", out)
	return nil
}

func cookieRule(p meshPair, rule object, cookie edit.CookieRule, others []object) (object, error) {
	var entries []object
	for _, original := range entriesOf(rule) {
		if slotFor(original, cookie.Match[0]).have != nil {
			return nil, fault.Invalid.Errorf("it tests the cookie header already, and a match can do so only once\nLeave out --sticky.")
		}
		entry, err := narrowEntry(original, cookie.Match)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	made := p.copyRule(rule, entries, others)
	if cookie.Weight == 100 {
		return made, nil
	}
	if edit.SetChildren(made, "route", edit.CloneAll(targets(rule))); cookie.Weight == 0 {
		return made, nil
	}
	_, err := p.addWeights([]object{made}, cookie.Weight)
	return made, err
}

// setCookies gives every destination of a side that side's cookie.
func setCookies(p meshPair, spec object, t router.Traffic) error {
	stable, canary := edit.Cookies(p.Split, t)
	for _, rule := range edit.Children(spec, "http") {
		for _, target := range targets(rule) {
			value := stable
			if p.isCanary(target) {
				value = canary
			} else if !p.feeds(rule, target) {
				continue
			}
			added := target
			for _, field := range []string{"headers", "response", "add"} {
				if edit.Child(added, field) == nil {
					added[field] = object{}
				}
				added = edit.Child(added, field)
			}
			for name := range added {
				if strings.EqualFold(name, edit.SetCookie) {
					return fault.Invalid.Errorf("a destination of Service %s adds %s already, and can add it only once\nMove that to the rule's headers, or leave out --sticky.", p.Stable, name)
				}
			}
			added[edit.SetCookie] = value
		}
	}
	return nil
}

// removeCookies takes out what addCookieRules and setCookies put in.
func removeCookies(p meshPair, spec object) {
	rules := edit.Children(spec, "http")
	kept := slices.DeleteFunc(slices.Clone(rules), func(rule object) bool { return isCookieRule(p, rule) })
	if len(kept) < len(rules) {
		edit.SetChildren(spec, "http", kept)
	}
	for _, rule := range kept {
		for _, target := range targets(rule) {
			headers := edit.Child(target, "headers")
			response := edit.Child(headers, "response")
			if added := edit.Child(response, "add"); edit.SetsOurCookie(p.Split, edit.StringOr(added, edit.SetCookie, "")) {
				delete(added, edit.SetCookie)
				dropEmpty(response, "add")
				dropEmpty(headers, "response")
				dropEmpty(target, "headers")
			}
		}
	}
}

func dropEmpty(o object, field string) {
	if len(edit.Child(o, field)) == 0 {
		delete(o, field)
	}
}
