package argo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/plan/importer/translate"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// readRouting gives the plan the Service and the routes of a canary strategy.
func readRouting(ro *rollout, strategy yamldoc.Doc) {
	doc := ro.Only(strategy.Get("trafficRouting"), "istio nginx alb smi ambassador appMesh traefik managedRoutes apisix plugins maxTrafficWeight")
	if !doc.Given() {
		ro.Notef(strategy.Get("stableService"), "with no trafficRouting, this Service reaches the new pods too")
		ro.canaryService(strategy.Get("canaryService"), false)
		return
	}
	ro.plan.Service = ro.Name(strategy.Get("stableService"))
	ro.canaryService(strategy.Get("canaryService"), ro.plan.Service != "" && !doc.Get("istio").Get("destinationRule").Given())
	readPingPong(ro, strategy.Get("pingPong"))
	ro.plan.Routes = slices.Concat(istioRoutes(ro.Reader, doc.Get("istio")), nginxRoutes(ro.Reader, doc.Get("nginx")), albRoutes(ro, doc.Get("alb")))
	unedited := []yamldoc.Doc{doc.Get("smi"), doc.Get("ambassador"), doc.Get("appMesh"), doc.Get("apisix"), doc.Get("traefik")}
	for _, name := range doc.Get("plugins").Keys() {
		if plugin := doc.Get("plugins").Get(name); strings.EqualFold(name, "argoproj-labs/gatewayAPI") {
			ro.plan.Routes = append(ro.plan.Routes, gatewayRoutes(ro.Reader, plugin, ro.plan.Namespace)...)
		} else {
			unedited = append(unedited, plugin)
		}
	}
	for _, router := range unedited {
		ro.Notef(router, translate.NeedsRoute)
	}
}

// readPingPong keeps one of two Services that take turns: the one that has the traffic, if the Rollout's status says so.
func readPingPong(ro *rollout, doc yamldoc.Doc) {
	if !ro.Only(doc, "pingService pongService").Given() {
		return
	}
	ping, pong := ro.Name(ro.Need(doc, "pingService")), ro.Name(ro.Need(doc, "pongService"))
	if translate.Peek(ro.doc.Get("status").Get("canary").Get("stablePingPong")) == "pong" {
		ping, pong = pong, ping
	}
	ro.plan.Service = cmp.Or(ro.plan.Service, ping)
	if ro.names.Services == nil {
		ro.names.Services = map[string]string{}
	}
	ro.names.Services[ping], ro.names.Services[pong] = "", ""
	ro.Notef(doc, "no Services take turns: point the routes at %s alone, and each release makes %s", ro.plan.Service, names.Canary(ro.plan.Service))
}

// oneOrList returns the value of a key, and the items of its plural.
func oneOrList(r *translate.Reader, doc yamldoc.Doc, one, list string) []yamldoc.Doc {
	all := r.List(doc.Get(list))
	if single := doc.Get(one); single.IsMapping() || r.Text(single) != "" {
		all = append([]yamldoc.Doc{single}, all...)
	}
	return all
}

func istioRoutes(r *translate.Reader, doc yamldoc.Doc) (routes []string) {
	r.Only(doc, "virtualService virtualServices destinationRule")
	for _, service := range oneOrList(r, doc, "virtualService", "virtualServices") {
		r.Only(service, "name routes tlsRoutes tcpRoutes")
		name, rest, elsewhere := strings.Cut(r.Name(r.Need(service, "name")), ".")
		if namespace, _, _ := strings.Cut(rest, "."); elsewhere {
			name = namespace + "/" + name
		}
		routes = append(routes, "virtualservice/"+name)
		r.Notef(cmp.Or(service.Get("routes"), service.Get("tlsRoutes"), service.Get("tcpRoutes")), "every rule that sends to the Service is split, not only these")
	}
	if rule := r.Only(doc.Get("destinationRule"), "name canarySubsetName stableSubsetName additionalSubsetNames"); rule.Given() {
		routes = append(routes, "destinationrule/"+r.Name(r.Need(rule, "name")))
		r.Notef(rule.Get("canarySubsetName"), "each release makes a subset for the new pods: take this one out of the rule and the routes")
	}
	return routes
}

func nginxRoutes(r *translate.Reader, doc yamldoc.Doc) (routes []string) {
	r.Only(doc, "annotationPrefix stableIngress stableIngresses additionalIngressAnnotations canaryIngressAnnotations")
	for _, ingress := range oneOrList(r, doc, "stableIngress", "stableIngresses") {
		routes = append(routes, "ingress/"+r.Name(ingress))
	}
	usualPrefix(r, doc, "nginx.ingress.kubernetes.io")
	for _, key := range []string{"additionalIngressAnnotations", "canaryIngressAnnotations"} {
		r.Notef(doc.Get(key), "these are left out: to send testers to the new pods, give the plan a match and keepMatch")
	}
	return routes
}

func albRoutes(ro *rollout, doc yamldoc.Doc) (routes []string) {
	if !ro.Only(doc, "ingress ingresses servicePort rootService annotationPrefix stickinessConfig").Given() {
		return nil
	}
	for _, ingress := range oneOrList(ro.Reader, doc, "ingress", "ingresses") {
		routes = append(routes, "ingress/"+ro.Name(ingress))
	}
	usualPrefix(ro.Reader, doc, "alb.ingress.kubernetes.io")
	sticky := ro.Only(doc.Get("stickinessConfig"), "enabled durationSeconds")
	ro.plan.IngressDialect, ro.plan.Sticky = "aws", ro.On(sticky.Get("enabled"))
	ro.Notef(sticky.Get("durationSeconds"), "a browser sticks for a day")
	ro.Notef(doc, "point the Ingress's paths at a port of the stable Service, in place of Argo's action")
	return routes
}

func usualPrefix(r *translate.Reader, doc yamldoc.Doc, usual string) {
	if prefix := r.Text(doc.Get("annotationPrefix")); prefix != "" && prefix != usual {
		r.Failf(doc.Get("annotationPrefix"), "the annotations can only start with %s\nRemove the line, and give the imported plan a route script.", usual)
	}
}

// gatewayRoutes returns none for routes that are chosen by labels, since a release finds those by their backends.
func gatewayRoutes(r *translate.Reader, doc yamldoc.Doc, own string) (routes []string) {
	namespace := r.Name(doc.Get("namespace")) + "/"
	if namespace == "/" || namespace == own+"/" {
		namespace = ""
	}
	for _, kind := range []string{"httpRoute", "grpcRoute", "tcpRoute", "tlsRoute"} {
		if selector := doc.Get(kind + "Selector"); selector.Given() {
			r.Notef(selector, "every route that sends to the Service is split, not only these")
			return nil
		}
		for _, route := range oneOrList(r, doc, kind, kind+"s") {
			routes = append(routes, strings.ToLower(kind)+"/"+namespace+r.Name(cmp.Or(route.Get("name"), route)))
		}
	}
	return routes
}
