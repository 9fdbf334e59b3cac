package traefik

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
	"github.com/canary-step/canary-step/internal/router/lists"
)

// priorityOf is a rule's rank among all that Traefik serves. Without a priority, it is the length of the match.
func priorityOf(rule object) int64 {
	return cmp.Or(edit.NumberOr(rule, "priority", 0), int64(len(matchOf(rule))))
}

// suffix is what a copy adds to its original's match. A condition that is given twice stands once.
func suffix(m router.Match) string {
	return " && (" + strings.Join(lists.Map(lists.FirstOfEach(m, router.Condition.Key), matcher), " && ") + ")"
}

// matcher spells a condition in the rule syntax of Traefik 3, whose strings are Go's.
func matcher(c router.Condition) string {
	c = edit.Lower(c)
	name := map[router.ConditionType]string{
		router.Header: "Header", router.HeaderRegex: "HeaderRegexp", router.QueryParam: "Query", router.Method: "Method", router.SourceIP: "ClientIP",
	}[c.Type]
	if c.Name == "" {
		return fmt.Sprintf("%s(%s)", name, quote(c.Value))
	}
	return fmt.Sprintf("%s(%s, %s)", name, quote(c.Name), quote(c.Value))
}

func quote(text string) string {
	if strconv.CanBackquote(text) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}

// required returns those of the matches for which the rule is a copy.
func required(rule object, matches []router.Match) []router.Match {
	return slices.DeleteFunc(slices.Clone(matches), func(m router.Match) bool { return !strings.HasSuffix(matchOf(rule), suffix(m)) })
}

// isCopy knows our rules by content. They name the canary in place of the Service, and add to their original's match
// what the marker says or, without one, anything.
func isCopy(p pair, rule object, rules []object, m *marker) bool {
	switch {
	case !p.names(rule, p.Canary) || p.names(rule, p.Stable):
		return false
	case m != nil:
		return len(required(rule, m.Matches)) > 0
	}
	return slices.ContainsFunc(rules, func(original object) bool {
		return p.names(original, p.Stable) && strings.HasPrefix(matchOf(rule), "("+matchOf(original)+") && ")
	})
}

// addCopies puts a copy for each match after each rule of the Service. A copy ranks just above its original: by its own
// length it would outrank other rules, and take their requests past their middlewares.
func addCopies(p pair, rules []object, others []*marker, matches []router.Match) (out []object, err error) {
	owners := slices.DeleteFunc(slices.Clone(rules), func(rule object) bool {
		return slices.ContainsFunc(others, func(m *marker) bool { return isCopy(pair{m.Split(), p.home}, rule, nil, m) })
	})
	for _, rule := range rules {
		if out = append(out, rule); len(matches) == 0 || p.total(rule, p.Stable) == 0 {
			continue
		}
		base, err := baseMatch(rule, owners)
		if err != nil {
			return nil, err
		}
		for _, m := range edit.DistinctMatches(matches) {
			made := edit.Clone(rule)
			made["match"], made["priority"] = base+suffix(m), priorityOf(rule)+1
			for _, ref := range services(made) {
				if p.is(ref, p.Stable) {
					ref["name"] = p.Canary
				}
			}
			out = append(out, made)
		}
	}
	return out, nil
}

// baseMatch is the rule's match, less the requests of the rules that its copy would tie with.
func baseMatch(rule object, owners []object) (string, error) {
	if priorityOf(rule) == -1 {
		return "", fault.Invalid.Errorf("the route %s has priority -1, and its copy cannot have 0\nGive it another priority, or use a weight.", matchOf(rule))
	}
	text, used := "("+matchOf(rule)+")", []object{rule}
	for _, other := range owners {
		if priorityOf(other) == priorityOf(rule)+1 {
			text, used = text+" && !("+matchOf(other)+")", append(used, other)
		}
	}
	if i := slices.IndexFunc(used, func(r object) bool { return r["syntax"] == "v2" }); i >= 0 {
		return "", fault.Invalid.Errorf("the route %s has the syntax v2, and a match is written in that of v3\nRewrite it, or use a weight.", matchOf(used[i]))
	}
	return text, nil
}
