package ingress

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

// nginx writes the canary annotations of ingress-nginx, which Traefik reads too.
type nginx struct{}

// These find a character for which ingress-nginx would refuse the annotation.
var (
	notNginxText    = regexp.MustCompile(`[^A-Za-z0-9 ._~/:-]`)
	notNginxPattern = regexp.MustCompile(`[^A-Za-z0-9._~/:^$\[\](){}*+?|&=\\-]`)
)

func (nginx) prefix() string { return "nginx.ingress.kubernetes.io/" }

func hasAffinity(obj *unstructured.Unstructured) bool {
	return obj.GetAnnotations()[nginx{}.prefix()+"affinity"] == "cookie"
}

// fit keeps the default backend only where there is no path. The controller ties a canary to the stable Service and
// port, so one path is enough, while it ties a canary default backend to every rule without a host.
func (n nginx) fit(canary, obj *unstructured.Unstructured, s router.Split, t router.Traffic) error {
	if t.Sticky != nil && (!hasAffinity(obj) || obj.GetAnnotations()[n.prefix()+"affinity-canary-behavior"] == "legacy") {
		return fault.Invalid.Errorf("is sticky only by the affinity of your own Ingress, which no step edits\n"+
			"Give it the annotation %saffinity: cookie, without affinity-canary-behavior: legacy.", n.prefix())
	}
	if on, _ := strconv.ParseBool(obj.GetAnnotations()[n.prefix()+"ssl-passthrough"]); on {
		return fault.Invalid.Errorf("cannot split what ssl-passthrough forwards unread\nUse --traffic share.")
	}
	if slices.Contains(ingressServices(obj), s.Canary) {
		return fault.Invalid.Errorf("has its canary ignored while Service/%s also backs this Ingress\nRemove that backend, and reach the new pods by a match.", s.Canary)
	}
	if !byDefaultOnly(canary) {
		return nil
	}
	if err := spareHostless(obj, s); err != nil || len(edit.Children(edit.Child(obj.Object, "spec"), "rules")) == 0 {
		return err
	}
	// A canary rule without paths crashes the controller, and a canary without the rules would miss their hosts.
	return fault.Invalid.Errorf("cannot split the default backend of an Ingress that has rules\nGive Service/%s a path.", s.Stable)
}

// spareHostless fails if a canary default backend would take requests from another Service of obj.
func spareHostless(obj *unstructured.Unstructured, s router.Split) error {
	for _, p := range ingressPaths(obj) {
		if catchAll := p.host == "" && (!p.isDefault() || len(edit.Children(edit.Child(obj.Object, "spec"), "rules")) == 0); catchAll && p.service != s.Stable {
			return fault.Invalid.Errorf("cannot split a default backend without taking requests from %s of Ingress/%s\nGive Service/%s a path.",
				p, obj.GetName(), s.Stable)
		}
	}
	return nil
}

func (nginx) write(matches []router.Match, _ router.Split) (map[string]string, error) {
	keys, err := byKeys(matches)
	for _, key := range []string{keyHeader, keyHeaderValue, keyCookie} {
		if bad := notNginxText.FindString(keys[key]); bad != "" {
			return nil, fault.Invalid.Errorf("does not allow %q in %s\nUse only -._~/: besides letters, digits and spaces.", bad, key)
		}
	}
	if bad := notNginxPattern.FindString(keys[keyHeaderPattern]); bad != "" {
		return nil, fault.Invalid.Errorf("does not allow %q in %s\nWrite it as \\xHH, and a count without a comma.", bad, keyHeaderPattern)
	}
	return keys, err
}

func (nginx) read(get func(string) string, _ router.Split) (t router.Traffic) {
	weight, _ := strconv.Atoi(get(keyWeight))
	total, _ := strconv.Atoi(get("canary-weight-total"))
	total = max(total, 100)
	t.Weight = (min(max(weight, 0), total)*100 + total - 1) / total
	switch name := get(keyHeader); {
	case name == "":
	case get(keyHeaderValue) == "" && get(keyHeaderPattern) != "":
		t.Matches = []router.Match{{{Type: router.HeaderRegex, Name: name, Value: get(keyHeaderPattern)}}}
	default:
		t.Matches = []router.Match{{{Type: router.Header, Name: name, Value: cmp.Or(get(keyHeaderValue), always)}}}
	}
	if name := get(keyCookie); name != "" {
		t.Matches = append(t.Matches, router.Match{{Type: router.Cookie, Name: name, Value: always}})
	}
	return t
}
