package translate

import (
	"regexp"
	"strings"

	"github.com/canary-step/canary-step/internal/yamldoc"
	"github.com/canary-step/canary-step/pkg/route"
)

// Match is a set of conditions that must all hold.
type Match struct {
	Headers     map[string]string `yaml:"headers,omitempty"`
	HeaderRegex map[string]string `yaml:"headerRegex,omitempty"`
	Cookies     map[string]string `yaml:"cookies,omitempty"`
	QueryParams map[string]string `yaml:"queryParams,omitempty"`
	Method      string            `yaml:"method,omitempty"`
}

// AddHeader adds a test of a header, which both tools write as Istio does.
func (m *Match) AddHeader(r *Reader, name string, test yamldoc.Doc) {
	r.Only(test, "exact prefix suffix regex")
	tests := r.Strings(test)
	if len(tests) != 1 {
		r.Failf(test, "a header needs one test\nGive it exact, prefix or regex.")
	}
	for kind, value := range tests {
		switch kind {
		case "exact":
			m.Add(r, test, route.Header, name, value)
		case "prefix":
			m.Add(r, test, route.HeaderRegex, name, "^"+regexp.QuoteMeta(value)+".*$")
		case "suffix":
			m.Add(r, test, route.HeaderRegex, name, "^.*"+regexp.QuoteMeta(value)+"$")
		default:
			m.Add(r, test, route.HeaderRegex, name, value)
		}
	}
}

// Add adds a condition with a name.
func (m *Match) Add(r *Reader, at yamldoc.Doc, kind route.ConditionType, name, value string) {
	to := map[route.ConditionType]*map[string]string{
		route.Header: &m.Headers, route.HeaderRegex: &m.HeaderRegex, route.Cookie: &m.Cookies, route.QueryParam: &m.QueryParams,
	}[kind]
	if _, err := route.ParseCondition(kind, name+"="+value); err != nil {
		r.Failf(at, "%s", strings.TrimPrefix(err.Error(), "--"))
	} else if _, twice := (*to)[name]; twice || strings.Contains(name, "=") {
		r.Failf(at, "%.64q is in this match twice, or holds \"=\"\nTest each name once.", name)
	}
	if *to == nil {
		*to = map[string]string{}
	}
	(*to)[name] = value
}
