package translate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/yamldoc"
)

// Placeholders of verify.
const (
	CanaryRevision = "<<.CanaryRevision>>"
	StableRevision = "<<.StableRevision>>"
	CanaryService  = "<<.CanaryService>>"
	StableService  = "<<.StableService>>"
)

// Side is the new or the stable pods.
type Side struct {
	// Theirs is what the pods' names start with under the other tool, and so the name of their workload in metrics.
	Theirs string
	// Ours is that name under canary-step, or empty if no name tells the side apart.
	Ours string
}

// Renaming makes a query select under canary-step what it selected under the other tool.
type Renaming struct {
	Canary, Stable Side
	// DaemonSet is true if the pods' names have no hash.
	DaemonSet bool
	// Services maps the other tool's Services to ours. An empty value means that there is none.
	Services map[string]string
	// Kept are labels whose values mean the same under both, as a query writes them.
	Kept []string
	// Selector has the workload's labels, to one of which Flagger adds "-primary". It is nil if the files lack the workload.
	Selector map[string]string
}

var (
	// comparison is LABEL="VALUE" in PromQL and NRQL, or LABEL:VALUE for Datadog.
	comparison = regexp.MustCompile(`([A-Za-z_][\w.]*)\s*(=~|!~|!=|=|\s(?i:R?LIKE)\s)\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`)" +
		`|([A-Za-z_][\w./-]*):((?:[\w*./-]|<<\.\w+>>)+)`)
	podLabel      = regexp.MustCompile(`(?i)(^|[_.])pod([_.]?name)?$`)
	workloadLabel = regexp.MustCompile(`(?i)(^|[_.])(workload|deployment|daemon_?set)([_.]?name)?$`)
	setLabel      = regexp.MustCompile(`(?i)replica_?set|owner_name|created_by_name|rollout$`)
	serviceLabel  = regexp.MustCompile(`(?i)service|svc|host|cluster|backend|upstream|authority|^canary$|^proxy$|^job$`)
	// selectorLabel may be the pods' label by which Flagger tells the sides apart.
	selectorLabel = regexp.MustCompile(`(?i)^((pod_)?label_|kube_)?(app|name|app[._](kubernetes[._]io[/_])?name)$`)
	// aggregation stands before the name of a metric of Datadog.
	aggregation = regexp.MustCompile(`^(sum|avg|min|max|count|p\d+)$`)
	// neutralLabel is about something that both sides share, under any tool.
	neutralLabel = regexp.MustCompile(`(?i)namespace|ingress|route|container|host|authority|(^|[_.])service([_.]?name)?$`)
)

// test is one comparison in a query.
type test struct{ label, operator, value string }

// Query returns the query with our names. What it cannot be sure of, it refuses.
func (n Renaming) Query(r *Reader, at yamldoc.Doc, query string, promQL bool) string {
	var out, rest strings.Builder
	end := 0
	for _, found := range comparison.FindAllStringSubmatchIndex(query, -1) {
		part := func(i int) string { return query[found[2*i]:found[2*i+1]] }
		t, quote := test{}, ""
		if found[2] >= 0 {
			quote = part(3)[:1]
			t = test{part(1), part(2), part(3)[1 : len(part(3))-1]}
		} else {
			t = test{part(4), ":", part(5)}
		}
		text := part(0)
		if renamed := n.test(r, at, t, promQL); renamed.operator != t.operator {
			text = renamed.label + renamed.operator + quote + renamed.value + quote
		} else {
			text = strings.TrimSuffix(text, t.value+quote) + renamed.value + quote
		}
		out.WriteString(query[end:found[0]] + text)
		rest.WriteString(query[end:found[0]] + " ")
		end = found[1]
	}
	rest.WriteString(query[end:])
	for _, name := range n.changed() {
		if word(name, false).MatchString(rest.String()) {
			r.Failf(at, "the query has %q, which names other pods under canary-step\n%s", name, byPlaceholder)
		}
	}
	return out.String() + query[end:]
}

const byPlaceholder = "Select the pods by their name, or by <<.CanaryPods>> or <<.CanaryRevision>>."

// changed lists the names whose meaning changes.
func (n Renaming) changed() (all []string) {
	if n.Canary.Theirs != n.Stable.Theirs {
		all = append(all, n.Canary.Theirs, n.Stable.Theirs)
	}
	return append(all, n.services()...)
}

// services lists the other tool's Services, with the longest name first.
func (n Renaming) services() []string {
	return slices.SortedFunc(maps.Keys(n.Services), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
}

// word finds a name that is no part of another. Loosely, it may be joined to others, as proxies do.
func word(name string, loosely bool) *regexp.Regexp {
	edge := `[^\w-]`
	if loosely {
		edge = `[^A-Za-z0-9]`
	}
	return regexp.MustCompile(`(^|` + edge + `)` + regexp.QuoteMeta(name) + `($|` + edge + `)`)
}

func (n Renaming) test(r *Reader, at yamldoc.Doc, t test, promQL bool) test {
	ofPods, ofWorkload := podLabel.MatchString(t.label), workloadLabel.MatchString(t.label)
	moved := n.Canary.Theirs != n.Canary.Ours || n.Stable.Theirs != n.Stable.Ours
	switch {
	case slices.Contains(n.Kept, t.label), t.operator == ":" && aggregation.MatchString(t.label):
	case ofPods || ofWorkload:
		if moved {
			return n.sides(r, at, t, ofPods, promQL)
		}
	case setLabel.MatchString(t.label) && moved && strings.Contains(t.value, n.Canary.Theirs):
		r.Failf(at, "the query tests %s, which names other pods under canary-step\n%s", t.label, byPlaceholder)
	case serviceLabel.MatchString(t.label) && n.text(r, at, t.value, true) != t.value:
		t.value = n.text(r, at, t.value, true)
	case n.Canary.Theirs != n.Stable.Theirs && strings.Contains(t.value, "-primary"):
		r.Failf(at, "the query tests %s for the primary, and so selects other pods under canary-step\n%s", t.label, byPlaceholder)
	default:
		for _, name := range n.changed() {
			if word(name, false).MatchString(t.value) && (name != n.Canary.Theirs || !neutralLabel.MatchString(t.label)) {
				r.Failf(at, "the query tests %s for %q, which selects other pods under canary-step\n%s", t.label, name, byPlaceholder)
			}
		}
		if n.Canary.Theirs != n.Stable.Theirs {
			n.refuseSelector(r, at, t)
		}
	}
	return t
}

// refuseSelector refuses a test that selects Flagger's canary by a label, which the stable pods have too from now on.
func (n Renaming) refuseSelector(r *Reader, at yamldoc.Doc, t test) {
	if !selectorLabel.MatchString(t.label) || t.value == "" {
		return
	}
	if n.Selector == nil {
		r.Failf(at, "the query tests %s, which may be the label that tells Flagger's canary from its primary\n"+
			"Add the workload's manifest with another -f, or select the pods by <<.CanaryPods>>.", t.label)
	}
	for _, value := range n.Selector {
		if t.selects(value) != t.selects(value+"-primary") {
			r.Failf(at, "the query tests %s for the workload's label, which selects other pods under canary-step\n%s", t.label, byPlaceholder)
		}
	}
}

// Text returns a URL or a command with our Services' names.
func (n Renaming) Text(r *Reader, at yamldoc.Doc, text string) string {
	return n.text(r, at, text, false)
}

func (n Renaming) text(r *Reader, at yamldoc.Doc, text string, loosely bool) string {
	for _, theirs := range n.services() {
		ours, pattern := n.Services[theirs], word(theirs, loosely)
		if ours == "" && pattern.MatchString(text) {
			r.Failf(at, "this names the Service %s, which will not select the same pods\nSelect them by <<.CanaryPods>>, or route by a stableService and a canaryService.", theirs)
		}
		for range 2 { // Two names may share the character between them.
			text = pattern.ReplaceAllString(text, "${1}"+ours+"${2}")
		}
	}
	return text
}
