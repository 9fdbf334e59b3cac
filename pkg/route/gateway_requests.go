package route

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// request is the set of requests that one entry of a rule's matches selects. A GRPCRoute's has every path.
// Its conditions are only Header, HeaderRegex, QueryParam, queryRegex and Method.
type request struct {
	pathType, path string
	call           grpcCall
	conditions     Match
}

func matchesOr(rule, fallback object) []object {
	if matches := children(rule, "matches"); len(matches) > 0 {
		return matches
	}
	return []object{fallback}
}

func requestsOf(rule object) []request {
	var out []request
	for _, match := range matchesOr(rule, nil) {
		out = append(out, requestOf(match))
	}
	return out
}

func requestOf(match object) request {
	path := child(match, "path")
	r := request{pathType: stringOr(path, "type", "PathPrefix"), path: stringOr(path, "value", "/"), call: grpcCallOf(match)}
	read := func(field string, exact, regex ConditionType) {
		for _, item := range children(match, field) {
			c := Condition{exact, stringOr(item, "name", ""), stringOr(item, "value", "")}
			if item["type"] == "RegularExpression" {
				c.Type = regex
			}
			if _, taken := r.on(c); !taken { // only the first of two equivalent names counts
				r.conditions = append(r.conditions, c)
			}
		}
	}
	read("headers", Header, HeaderRegex)
	read("queryParams", QueryParam, queryRegex)
	if method := stringOr(match, "method", ""); method != "" {
		r.conditions = append(r.conditions, Condition{Type: Method, Value: method})
	}
	return r
}

// on finds r's condition on the same header, parameter or method as c.
func (r request) on(c Condition) (Condition, bool) {
	for _, have := range r.conditions {
		if have.isHeader() && c.isHeader() && strings.EqualFold(have.Name, c.Name) ||
			have.isQuery() && c.isQuery() && have.Name == c.Name || have.Type == Method && c.Type == Method {
			return have, true
		}
	}
	return Condition{}, false
}

func (r request) has(c Condition) bool {
	have, ok := r.on(c)
	return ok && covers(c, have)
}

func (r request) contradicts(c Condition) bool {
	have, ok := r.on(c)
	return ok && excludes(c, have)
}

// implies reports whether all of r's requests satisfy m.
func (r request) implies(m Match) bool {
	return !slices.ContainsFunc(m, func(c Condition) bool { return !r.has(lower(c)) })
}

// narrow returns a copy of match ANDed with m, or nil if no request can satisfy both.
func narrow(match object, m Match) (object, error) {
	if slices.ContainsFunc(m, func(c Condition) bool { return requestOf(match).contradicts(lower(c)) }) {
		return nil, nil
	}
	out := clone(match)
	for _, given := range m {
		c, r := lower(given), requestOf(out)
		if r.has(c) {
			continue
		}
		if have, taken := r.on(c); taken {
			return nil, fmt.Errorf("%s cannot be ANDed with %s: a match tests each header (all cookies are one), parameter or method only once; drop one, or OR your conditions with --any",
				given.text(), raise(have).text())
		}
		if err := appendCondition(out, c); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func appendCondition(match object, c Condition) error {
	field, limit, matchType := "headers", maxHeaderValue, "Exact"
	switch c.Type {
	case SourceIP:
		return errors.New("source-ip cannot be matched, as Gateway API has no such condition; match a header that your proxy sets instead")
	case Method:
		match["method"] = c.Value
		return nil
	case QueryParam:
		field, limit = "queryParams", maxQueryValue
	case HeaderRegex:
		matchType = "RegularExpression"
	}
	if len(c.Name) > maxName || len([]rune(c.Value)) > limit {
		return fmt.Errorf("%s %.40s is over the limit of %d characters for a name or %d for a value; shorten it", c.Type, c.Name, maxName, limit)
	}
	list := append(children(match, field), object{"type": matchType, "name": c.Name, "value": c.Value})
	if len(list) > maxConditions {
		return fmt.Errorf("a match would have more than the limit of %d %s; give fewer conditions", maxConditions, field)
	}
	setChildren(match, field, list)
	return nil
}

func (r request) counts() (method, headers, params int) {
	for _, c := range r.conditions {
		switch {
		case c.isHeader():
			headers++
		case c.isQuery():
			params++
		default:
			method++
		}
	}
	return method, headers, params
}

// overlaps reports whether some request may satisfy both. In doubt it says yes.
func (r request) overlaps(other request) bool {
	if slices.ContainsFunc(other.conditions, r.contradicts) || !r.call.overlaps(other.call) {
		return false
	}
	if r.pathType == "RegularExpression" || other.pathType == "RegularExpression" {
		return true
	}
	return r.takesPath(other.path) || other.takesPath(r.path)
}

func (r request) takesPath(path string) bool {
	if r.pathType == "Exact" {
		return path == r.path
	}
	return underPrefix(path, r.path)
}

func (r request) key() string {
	return fmt.Sprintf("%s %q %#v %s", r.pathType, r.path, r.call, r.conditions.key())
}
