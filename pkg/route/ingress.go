package route

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
)

// ingressSettle is longer than the default, because no Ingress controller reports what it has seen.
const ingressSettle = 5 * time.Second

// The dialects of an Ingress.
const (
	Nginx         Dialect = "nginx"
	ALB           Dialect = "alb"
	ALBConditions Dialect = "alb-conditions"
)

func ingressKinds() []Kind {
	return []Kind{{
		Name:     "Ingress",
		Resource: networkingv1.SchemeGroupVersion.WithResource("ingresses"),
		Settle:   ingressSettle,
		Twin:     true,
		Provider: ingress{},
		dialects: map[Dialect]Provider{
			Nginx:         annotated{dialect: Nginx, annotator: nginx{}},
			ALB:           annotated{dialect: ALB, annotator: alb{}},
			ALBConditions: annotated{dialect: ALBConditions, annotator: alb{conditions: true}},
		},
	}}
}

// ingress is the provider of an Ingress whose dialect is not known yet, and what all dialects have in common.
type ingress struct{}

func (ingress) Serves(obj *unstructured.Unstructured, namespace, service string) bool {
	return obj.GetNamespace() == namespace && !isCanaryIngress(obj) && slices.Contains(ingressServices(obj), service)
}

func (ingress) Apply(obj *unstructured.Unstructured, _ Split, t Traffic) (*unstructured.Unstructured, error) {
	if t.IsZero() {
		return nil, nil
	}
	return nil, fault.Invalid.Errorf("Ingress/%s has no dialect; give --ingress-dialect or --route-script", obj.GetName())
}

func (ingress) Read(*unstructured.Unstructured, Split) Traffic { return Traffic{} }

// Uptake is always complete: an Ingress has neither conditions nor an observed generation.
func (ingress) Uptake(*unstructured.Unstructured) Uptake { return Uptake{} }

func isCanaryIngress(obj *unstructured.Unstructured) bool {
	for key, value := range obj.GetAnnotations() {
		if on, _ := strconv.ParseBool(value); on && strings.HasSuffix(key, "ingress.kubernetes.io/canary") {
			return true
		}
	}
	return false
}

// backendService is the Service that a backend names, or "". The port use-annotation makes the name that of an action.
func backendService(backend object) string {
	service := child(backend, "service")
	if stringOr(child(service, "port"), "name", "") == "use-annotation" {
		return ""
	}
	return stringOr(service, "name", "")
}

// ingressPath is one way into a backend. The default backend has no host, path or path type.
type ingressPath struct{ host, path, pathType, service string }

func (p ingressPath) isDefault() bool { return p.pathType == "" }

func (p ingressPath) String() string {
	if p.isDefault() {
		return "the default backend"
	}
	return cmp.Or(p.host, "*") + p.path
}

func ingressPaths(obj *unstructured.Unstructured) (paths []ingressPath) {
	spec := child(obj.Object, "spec")
	if backend := child(spec, "defaultBackend"); backend != nil {
		paths = append(paths, ingressPath{service: backendService(backend)})
	}
	for _, rule := range children(spec, "rules") {
		for _, p := range children(child(rule, "http"), "paths") {
			paths = append(paths, ingressPath{
				stringOr(rule, "host", ""), stringOr(p, "path", ""), stringOr(p, "pathType", ""), backendService(child(p, "backend")),
			})
		}
	}
	return paths
}

// ingressServices returns the distinct Services that an Ingress names.
func ingressServices(obj *unstructured.Unstructured) []string {
	services := setOf(ingressPaths(obj), func(p ingressPath) string { return p.service })
	return slices.DeleteFunc(services, func(name string) bool { return name == "" })
}
