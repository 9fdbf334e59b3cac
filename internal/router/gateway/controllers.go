package gateway

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
)

const (
	// blindSettle is for a controller whose status does not say which generation it has seen.
	blindSettle = 5 * time.Second
	// cloudSettle covers the 44 s for which a GKE load balancer has been reported to lack new endpoints.
	cloudSettle = time.Minute
)

const traefikController = "traefik.io/gateway-controller"

// controller is what sets an implementation of Gateway API apart.
type controller struct {
	// reports are the conditions that it sets on every route.
	reports []string
	// cloud is true if it programs a cloud load balancer.
	cloud bool
	// mirrors is true if it has every kind of mirror, though its classes may list no features.
	mirrors bool
	// cookies is true if it can add a header to the answers of one backend.
	cookies bool
	// maxWeight is the highest weight of a backend that it takes.
	maxWeight int64
}

func controllerNamed(name string) controller {
	c := controller{reports: []string{accepted, resolvedRefs}, maxWeight: maxWeight}
	switch name {
	case "networking.gke.io/gateway":
		c.reports, c.cloud = []string{accepted, reconciled}, true
	case "gateway.k8s.aws/alb", "gateway.k8s.aws/nlb":
		c.cloud, c.maxWeight = true, 999
	case "konghq.com/kic-gateway-controller":
		c.reports = []string{accepted}
	case "gateway.envoyproxy.io/gatewayclass-controller", "istio.io/gateway-controller":
		c.mirrors, c.cookies = true, true
	case traefikController:
		c.cookies = true
	}
	return c
}

// KnownToMirror reports whether a GatewayClass's controller mirrors requests, whatever the class lists.
func KnownToMirror(controllerName string) bool { return controllerNamed(controllerName).mirrors }

// validateCookieSupport refuses sticky sessions under a controller that is not known to have filters on backends. No
// feature says that it has, and one without them may answer the whole rule with 500.
func validateCookieSupport(s router.Scope, r router.Route, t router.Traffic) error {
	if t.Sticky == nil || len(s.Served(r)) == 0 {
		return nil
	}
	for _, report := range reportsOn(r.Object) {
		if name := report.controller(); name != "" && !controllerNamed(name).cookies {
			return fault.Invalid.Errorf("%s cannot be sticky: %s is not known to set a cookie for one backend, and may fail the rule's requests\n"+
				"Leave out --sticky. It needs Traefik 3.7, Envoy Gateway or Istio.", r, name)
		}
	}
	return nil
}

// checkWeights refuses rules with a weight that a controller of the route would not take. AWS's then stops following
// the whole Gateway.
func checkWeights(obj *unstructured.Unstructured, rules []object) error {
	for _, r := range reportsOn(obj) {
		limit := controllerNamed(r.controller()).maxWeight
		for i, rule := range rules {
			if slices.ContainsFunc(backends(rule), func(ref object) bool { return weightOf(ref) > limit }) {
				return fault.Invalid.Errorf("spec.rules[%d] would need weights above %d, which %s does not take\nGive the rule smaller weights.", i, limit, r.controller())
			}
		}
	}
	return nil
}

// Pace goes by the controllers in a route's status.
func (parentStatus) Pace(k router.Kind, obj *unstructured.Unstructured) router.Pace {
	pace := router.Pace{Settle: k.Settle}
	for _, r := range reportsOn(obj) {
		if r.accepts() && observed(r.condition(accepted), 0) == 0 {
			pace.Settle, pace.Blind = max(pace.Settle, blindSettle), true
		}
		if r.accepts() && controllerNamed(r.controller()).cloud {
			pace.Settle, pace.Cloud = max(pace.Settle, cloudSettle), true
		}
	}
	return pace
}
