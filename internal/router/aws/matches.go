package aws

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

// Limits of a rule. One that AWS refuses stops the controller from following every Ingress of the load balancer.
const (
	maxValues = 5
	maxName   = 40
	maxValue  = 128
)

// addCopies puts a path for each match directly before each path of the Service. The controller keeps equal paths in
// their order, and the first rule that fits wins, so a copy takes requests from its original alone.
func addCopies(obj *unstructured.Unstructured, annotations map[string]string, s router.Split, port intstr.IntOrString, matches []router.Match) error {
	var owners []object
	if text := annotations[conditionsKey+s.Stable]; len(matches) > 0 && text != "" && json.Unmarshal([]byte(text), &owners) != nil {
		return fault.Invalid.Errorf("%s%s is not a JSON list\nMend it.", conditionsKey, s.Stable)
	}
	most := 0
	for i, m := range matches {
		conditions, err := withConditions(owners, m)
		if err != nil {
			return err
		}
		name := copyName(s, i)
		annotations[conditionsKey+name], most = edit.Encode(conditions), max(most, countValues(conditions))
		annotations[actionsKey+name] = edit.Encode(action{"forward", forward{Groups: []targetGroup{{s.Canary, port, 1}}}})
		if transforms := annotations[transformsKey+s.Stable]; transforms != "" {
			annotations[transformsKey+name] = transforms
		}
	}
	for _, rule := range edit.Children(edit.Child(obj.Object, "spec"), "rules") {
		var paths []object
		for _, path := range edit.Children(edit.Child(rule, "http"), "paths") {
			for i := 0; i < len(matches) && nameOf(path) == s.Stable; i++ {
				if n := most + ownValues(rule, path); n > maxValues {
					return fault.Invalid.Errorf("the rule for %s would compare %d values, and the limit is %d\nGive fewer conditions: a host counts as 1, and a prefix as 2.",
						path["path"], n, maxValues)
				}
				made := edit.Clone(path)
				serviceOf(made)["name"] = copyName(s, i)
				setPort(made, intstr.FromString(byAnnotation))
				paths = append(paths, made)
			}
			paths = append(paths, path)
		}
		if len(paths) > 0 {
			edit.SetChildren(edit.Child(rule, "http"), "paths", paths)
		}
	}
	return nil
}

// withConditions returns the owner's conditions and those of a match. All must hold.
func withConditions(owners []object, m router.Match) ([]object, error) {
	all := slices.Clone(owners)
	for _, c := range m {
		var made object
		switch values := []any{c.Value}; c.Type {
		case router.Header:
			made = object{"field": "http-header", "httpHeaderConfig": object{"httpHeaderName": c.Name, "values": values}}
		case router.QueryParam:
			made = object{"field": "query-string", "queryStringConfig": object{"values": []any{object{"key": c.Name, "value": c.Value}}}}
		case router.Method:
			made = object{"field": "http-request-method", "httpRequestMethodConfig": object{"values": values}}
		case router.SourceIP:
			made = object{"field": "source-ip", "sourceIpConfig": object{"values": values}}
		default:
			return nil, fault.Invalid.Errorf("%s cannot be matched\nUse a header, a query parameter, a method or source-ip.", c.Type)
		}
		switch {
		case strings.ContainsAny(c.Name+c.Value, "*?"):
			return nil, fault.Invalid.Errorf("AWS would read * and ? in %q as wildcards\nUse text without them.", c.Text())
		case len(c.Name) > maxName || len(c.Value) > maxValue:
			return nil, fault.Invalid.Errorf("%s %.40s is over the limit of %d characters for a name or %d for a value\nShorten it.", c.Type, c.Name, maxName, maxValue)
		case c.Type == router.Header && strings.EqualFold(c.Name, "host"), c.Value == "255.255.255.255/32":
			return nil, fault.Invalid.Errorf("AWS does not take the condition %s\nUse another.", c.Text())
		case c.Name == "" && slices.ContainsFunc(all, func(had object) bool { return had["field"] == made["field"] }):
			return nil, fault.Invalid.Errorf("a rule tests %s only once\nDrop one, or OR your conditions with --any.", c.Type)
		}
		all = append(all, made)
	}
	return all, nil
}

func countValues(conditions []object) (n int) {
	for _, c := range conditions {
		for field := range c {
			for _, list := range []string{"values", "regexValues"} {
				values, _ := edit.Child(c, field)[list].([]any)
				n += len(values)
			}
		}
	}
	return n
}

// ownValues counts those of a host and a path. A prefix is the path itself, and all below it.
func ownValues(rule, path object) (n int) {
	text := edit.StringOr(path, "path", "")
	for _, counts := range []bool{edit.StringOr(rule, "host", "") != "", text != "", path["pathType"] == "Prefix" && text != "/"} {
		if counts {
			n++
		}
	}
	return n
}
