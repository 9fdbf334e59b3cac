package route

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxALBBlocks is ALB's ten conditions to a rule, less the host and the path.
	maxALBBlocks = 8
	// maxALBSources is the most address ranges in a rule.
	maxALBSources = 5
)

// albBlock is an entry of the conditions annotation. All entries must hold, each by any of its values.
// The fields are in the order of their keys.
type albBlock struct {
	Cookies *albCookies `json:"cookieConfig,omitempty"`
	Header  *albValues  `json:"headerConfig,omitempty"`
	Sources *albValues  `json:"sourceIpConfig,omitempty"`
	Type    string      `json:"type"`
}

type albValues struct {
	Key    string   `json:"key,omitempty"`
	Values []string `json:"values"`
}

type albCookies struct {
	Values []albCookie `json:"values"`
}

type albCookie struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// factor undoes OneOfEach: conditions are in one list if no match has them together.
func factor(matches []Match) (lists [][]Condition, ok bool) {
	for _, c := range firstOfEach(slices.Concat(matches...), Condition.key) {
		together := map[string]bool{}
		for _, m := range matches {
			if keys := setOf(m, Condition.key); slices.Contains(keys, c.key()) {
				for _, key := range keys {
					together[key] = true
				}
			}
		}
		if i := slices.IndexFunc(lists, func(list []Condition) bool { return !together[list[0].key()] }); i >= 0 {
			lists[i] = append(lists[i], c)
		} else {
			lists = append(lists, []Condition{c})
		}
	}
	return lists, Traffic{Matches: OneOfEach(lists)}.Equal(Traffic{Matches: matches})
}

// albTested names the part of a request that a block tests.
func albTested(c Condition) string {
	if c.Type == Header {
		return "header " + strings.ToLower(c.Name)
	}
	return string(c.Type)
}

// albBlocks spells matches as the conditions annotation: cookies, source, then headers, and otherwise in the order given.
func albBlocks(matches []Match) (string, error) {
	types := []ConditionType{Cookie, SourceIP, Header}
	for _, c := range slices.Concat(matches...) {
		if !slices.Contains(types, c.Type) {
			return "", fmt.Errorf("cannot match by %s; use a header, a cookie or source-ip", c.Type)
		}
	}
	lists, ok := factor(matches)
	if !ok || slices.ContainsFunc(lists, func(list []Condition) bool { return len(setOf(list, albTested)) > 1 }) {
		return "", fmt.Errorf("has alternatives only among cookies, among addresses and among the values of one header; "+
			"give every combination of those, %d at most", maxCombinations)
	}
	if len(lists) > maxALBBlocks {
		return "", fmt.Errorf("holds at most %d conditions that must all be met; give fewer", maxALBBlocks)
	}
	slices.SortStableFunc(lists, func(a, b []Condition) int { return slices.Index(types, a[0].Type) - slices.Index(types, b[0].Type) })
	var blocks []albBlock
	tested := map[string]bool{}
	for _, list := range lists {
		part := albTested(list[0])
		if tested[part] && list[0].Type != Cookie {
			return "", errors.New("tests " + part + " only once; let any of the values do, with --any or a --match for each")
		} else if list[0].Type == SourceIP && len(list) > maxALBSources {
			return "", fmt.Errorf("holds at most %d address ranges; give fewer", maxALBSources)
		}
		tested[part], blocks = true, append(blocks, newALBBlock(list))
	}
	return encode(blocks), nil
}

func newALBBlock(list []Condition) albBlock {
	values, cookies := &albValues{Key: list[0].Name}, &albCookies{}
	for _, c := range list {
		values.Values, cookies.Values = append(values.Values, c.Value), append(cookies.Values, albCookie{c.Name, c.Value})
	}
	switch list[0].Type {
	case Cookie:
		return albBlock{Type: "Cookie", Cookies: cookies}
	case SourceIP:
		return albBlock{Type: "SourceIp", Sources: values}
	}
	return albBlock{Type: "Header", Header: values}
}

// readALBBlocks gives an empty list, which no request meets, for what albBlocks cannot have written.
func readALBBlocks(text string) (lists [][]Condition) {
	var blocks []albBlock
	if text != "" && json.Unmarshal([]byte(text), &blocks) != nil {
		return [][]Condition{nil}
	}
	for _, b := range blocks {
		var list []Condition
		switch {
		case b.Type == "Cookie" && b.Cookies != nil:
			for _, cookie := range b.Cookies.Values {
				list = append(list, Condition{Cookie, cookie.Key, cookie.Value})
			}
		case b.Type == "SourceIp" && b.Sources != nil:
			for _, value := range b.Sources.Values {
				list = append(list, Condition{Type: SourceIP, Value: value})
			}
		case b.Type == "Header" && b.Header != nil:
			for _, value := range b.Header.Values {
				list = append(list, Condition{Header, b.Header.Key, value})
			}
		}
		lists = append(lists, list)
	}
	return lists
}
