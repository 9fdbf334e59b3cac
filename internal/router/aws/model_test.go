package aws

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/router/edit"
	"github.com/canary-step/canary-step/internal/router/routertest"
)

// This file is a stand-in for the controller and the load balancer, written from their references with none of the
// provider's types. Neither has ever run against these edits.

func TestProperties(t *testing.T) {
	routertest.CheckCombinedProperties(t, routertest.Subject{
		Editor: Editor{}, Generate: generate, Send: balancer{}.send,
		Admit:      func(obj *unstructured.Unstructured) error { _, err := listener(obj); return err },
		Conditions: routertest.Spelt("header X-Canary=yes & header x-team=red & query-param beta=1 & method GET").Matches[0],
	})
}

func path(text, pathType, service string, port object) object {
	return object{"path": text, "pathType": pathType, "backend": object{"service": object{"name": service, "port": port}}}
}

func ingressOf(annotations map[string]string, paths ...object) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: object{
		"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": object{"namespace": "shop", "name": "front"},
		"spec": object{"future": "kept", "rules": routertest.List(object{"host": "shop", "http": object{"paths": routertest.List(paths...)}}, object{"host": "idle"})},
	}}
	obj.SetAnnotations(annotations)
	return obj
}

func generate(r *rand.Rand) *unstructured.Unstructured {
	ports := map[string]object{"web": {"number": int64(80)}, "api": {"name": "http"}, "old": {"number": int64(81)}}
	var paths []object
	for range 1 + r.IntN(5) {
		service := routertest.Pick(r, "web", "web", "api", "api", "old")
		paths = append(paths, path(routertest.Pick(r, "/", "/a", "/a/b", "/c"), routertest.Pick(r, "Prefix", "Prefix", "Exact"), service, edit.Clone(ports[service])))
	}
	return ingressOf(routertest.Pick(r, nil, nil,
		map[string]string{prefix + "conditions.web": `[{"field":"query-string","queryStringConfig":{"values":[{"key":"q","value":"1"}]}}]`},
		map[string]string{prefix + "transforms.api": `[{"type":"url-rewrite"}]`, prefix + "target-group-attributes": "stickiness.enabled=true"},
	), paths...)
}

type modelCondition struct {
	Field            string
	HTTPHeaderConfig struct {
		HTTPHeaderName string
		Values         []string
	}
	HTTPRequestMethodConfig struct{ Values []string }
	QueryStringConfig       struct{ Values []struct{ Key, Value string } }
}

func (c modelCondition) holds(req *http.Request) bool {
	switch c.Field {
	case "http-header":
		return strings.EqualFold(req.Header.Get(c.HTTPHeaderConfig.HTTPHeaderName), c.HTTPHeaderConfig.Values[0])
	case "query-string":
		return strings.EqualFold(req.URL.Query().Get(c.QueryStringConfig.Values[0].Key), c.QueryStringConfig.Values[0].Value)
	}
	return c.Field == "http-request-method" && slices.Contains(c.HTTPRequestMethodConfig.Values, req.Method)
}

type modelGroup struct {
	ServiceName string
	ServicePort json.RawMessage
	Weight      float64
}

type listenerRule struct {
	patterns      []string
	conditions    []modelCondition
	transforms    string
	ForwardConfig struct {
		TargetGroups                []modelGroup
		TargetGroupStickinessConfig struct {
			Enabled         bool
			DurationSeconds int
		}
	}
}

// listener builds the rules as the controller does, and fails where it or AWS would.
func listener(obj *unstructured.Unstructured) (rules []listenerRule, err error) {
	var ingress networkingv1.Ingress
	if err := json.Unmarshal([]byte(edit.Encode(obj)), &ingress); err != nil {
		return nil, err
	}
	get := func(key string) string { return ingress.Annotations["alb.ingress.kubernetes.io/"+key] }
	rank := func(p networkingv1.HTTPIngressPath) int {
		return map[networkingv1.PathType]int{"Exact": 1000, "Prefix": len(p.Path)}[*p.PathType]
	}
	paths := ingress.Spec.Rules[0].HTTP.Paths
	slices.SortStableFunc(paths, func(a, b networkingv1.HTTPIngressPath) int { return rank(b) - rank(a) })
	for _, p := range paths {
		service := p.Backend.Service
		rule := listenerRule{patterns: []string{p.Path}, transforms: get("transforms." + service.Name)}
		if *p.PathType == "Prefix" {
			rule.patterns = slices.DeleteFunc([]string{p.Path, strings.TrimSuffix(p.Path, "/") + "/*"}, func(s string) bool { return s == "/" })
		}
		err = errors.Join(err, json.Unmarshal([]byte(cmp.Or(get("conditions."+service.Name), "[]")), &rule.conditions))
		switch port := service.Port; {
		case port.Name == "use-annotation":
			err = errors.Join(err, json.Unmarshal([]byte(get("actions."+service.Name)), &rule))
		case port.Name != "":
			rule.ForwardConfig.TargetGroups = []modelGroup{{service.Name, fmt.Appendf(nil, "%q", port.Name), 1}}
		default:
			rule.ForwardConfig.TargetGroups = []modelGroup{{service.Name, fmt.Append(nil, port.Number), 1}}
		}
		sticky := rule.ForwardConfig.TargetGroupStickinessConfig
		if 1+len(rule.patterns)+len(rule.conditions) > 5 || sticky.Enabled && (sticky.DurationSeconds < 1 || sticky.DurationSeconds > 604800) ||
			len(rule.ForwardConfig.TargetGroups) > 1 && get("target-group-attributes") != "" && !sticky.Enabled {
			err = errors.Join(err, fmt.Errorf("AWS refuses the rule for %s", p.Path))
		}
		rules = append(rules, rule)
	}
	return rules, err
}

// balancer keeps the rules of the last few objects, since each gets many requests.
type balancer map[*unstructured.Unstructured][]listenerRule

// send honours the cookie AWSALBTG, which here names a target group in plain text, at any weight.
func (b balancer) send(obj *unstructured.Unstructured, req *http.Request) routertest.Outcome {
	if b[obj] == nil {
		if len(b) > 8 {
			clear(b)
		}
		b[obj], _ = listener(obj) // Admit has seen to errors.
	}
	out := routertest.Outcome{}
	for _, rule := range b[obj] {
		fits := func(pattern string) bool {
			stem, open := strings.CutSuffix(pattern, "*")
			return req.URL.Path == pattern || open && strings.HasPrefix(req.URL.Path, stem)
		}
		if !slices.ContainsFunc(rule.patterns, fits) || slices.ContainsFunc(rule.conditions, func(c modelCondition) bool { return !c.holds(req) }) {
			continue
		}
		groups, sum := rule.ForwardConfig.TargetGroups, 0.0
		for _, group := range groups {
			if cookie, err := req.Cookie("AWSALBTG"); err == nil && rule.ForwardConfig.TargetGroupStickinessConfig.Enabled && cookie.Value == group.ServiceName {
				return routertest.Outcome{{Service: group.ServiceName}: 1}
			}
			sum += group.Weight
		}
		for _, group := range groups {
			if group.Weight > 0 {
				out[routertest.Destination{Service: group.ServiceName, Handling: string(group.ServicePort) + rule.transforms}] += group.Weight / sum
			}
		}
		break
	}
	return out
}
