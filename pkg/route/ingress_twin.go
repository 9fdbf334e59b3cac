package route

import (
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/names"
)

var (
	// canaryKey matches the canary annotations under any prefix, as several controllers share their names.
	canaryKey = regexp.MustCompile(`ingress\.kubernetes\.io/canary(-.*)?$`)
	// claimKey matches the annotations that would make a tool claim the copy, or issue a certificate or DNS record for it.
	claimKey = regexp.MustCompile(`^(kubernetes\.io/tls-acme|([a-z0-9.-]+\.)?(helm\.sh|argoproj\.io|fluxcd\.io|k14s\.io|` +
		`cattle\.io|werf\.io|spinnaker\.io|gke\.io|config\.k8s\.io|(applyset|config|kubectl)\.kubernetes\.io|cert-manager\.io|` +
		`certmanager\.k8s\.io|external-dns\.(alpha\.)?kubernetes\.io)/.*)$`)
)

// ingressTwin returns a copy of the Ingress that has only the ways into s.Stable, each leading to s.Canary instead.
// It has the owner's annotations, and none yet that would make it a canary.
func ingressTwin(obj *unstructured.Unstructured, s Split) (*unstructured.Unstructured, error) {
	services := ingressServices(obj)
	if !slices.Contains(services, s.Stable) {
		return nil, fault.Invalid.Errorf("Ingress/%s does not point at Service/%s; check --route and --service", obj.GetName(), s.Stable)
	}
	name := obj.GetName()
	if len(services) > 1 {
		name += "-" + s.Stable
	}
	annotations := obj.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return canaryKey.MatchString(key) || claimKey.MatchString(key) || isOurKey(key)
	})
	twin := &unstructured.Unstructured{Object: object{"spec": twinSpec(clone(child(obj.Object, "spec")), s)}}
	twin.SetGroupVersionKind(obj.GroupVersionKind())
	twin.SetNamespace(obj.GetNamespace())
	twin.SetName(names.Canary(name))
	twin.SetAnnotations(annotations)
	return twin, nil
}

// twinSpec edits spec in place.
func twinSpec(spec object, s Split) object {
	redirect := func(backend object) bool {
		if backendService(backend) != s.Stable {
			return false
		}
		child(backend, "service")["name"] = s.Canary
		return true
	}
	byDefault := redirect(child(spec, "defaultBackend"))
	if !byDefault {
		delete(spec, "defaultBackend")
	}
	var rules []object
	for _, rule := range children(spec, "rules") {
		http := child(rule, "http")
		paths := slices.DeleteFunc(children(http, "paths"), func(p object) bool { return !redirect(child(p, "backend")) })
		switch {
		case len(paths) > 0:
			setChildren(http, "paths", paths)
		case byDefault:
			delete(rule, "http") // The host's other requests still reach the default backend.
		default:
			continue
		}
		rules = append(rules, rule)
	}
	if delete(spec, "rules"); len(rules) > 0 {
		setChildren(spec, "rules", rules)
	}
	return spec
}

// byDefaultOnly reports whether the default backend is the twin's only way in. Otherwise it leaves the twin only its paths.
func byDefaultOnly(twin *unstructured.Unstructured) bool {
	spec := child(twin.Object, "spec")
	rules := slices.DeleteFunc(children(spec, "rules"), func(rule object) bool { return child(rule, "http") == nil })
	if len(rules) == 0 {
		return true
	}
	setChildren(spec, "rules", rules)
	delete(spec, "defaultBackend")
	return false
}
