package memory

import (
	"cmp"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// gatewayController is that of the lab, so that the steps expect the same of both.
const gatewayController = "traefik.io/gateway-controller"

// sliceName differs for a Service that is made again under the same name, whose old slice is garbage.
func sliceName(service *corev1.Service) string {
	return service.Name + "-" + string(service.UID[len(service.UID)-5:])
}

// publishEndpoints keeps one EndpointSlice for a Service.
func publishEndpoints(p *pass, service *corev1.Service) {
	if len(service.Spec.Selector) == 0 {
		return
	}
	slice := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4}
	for _, port := range service.Spec.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Port: new(cmp.Or(port.TargetPort.IntVal, port.Port))})
	}
	selector := labels.ValidatedSetSelector(service.Spec.Selector)
	for _, pod := range all[*corev1.Pod](p.store) {
		if pod.Namespace == service.Namespace && pod.Status.PodIP != "" && selector.Matches(labels.Set(pod.Labels)) {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
				Addresses: []string{pod.Status.PodIP}, Conditions: discoveryv1.EndpointConditions{Ready: new(isReady(pod))},
				TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			})
		}
	}
	switch live := one[*discoveryv1.EndpointSlice](p.store, service.Namespace, sliceName(service)); {
	case live == nil:
		slice.ObjectMeta = metav1.ObjectMeta{
			Namespace: service.Namespace, Name: sliceName(service), OwnerReferences: controllerRef(service),
			Labels: map[string]string{discoveryv1.LabelServiceName: service.Name},
		}
		p.put(slice)
	case !reflect.DeepEqual(live.Endpoints, slice.Endpoints) || !reflect.DeepEqual(live.Ports, slice.Ports):
		update(p.store, live, func(live *discoveryv1.EndpointSlice) { live.Endpoints, live.Ports = slice.Endpoints, slice.Ports })
	}
}

// acceptRoute reports on a route for each of its parents. Its references resolve if all its Services exist.
func acceptRoute(p *pass, route *gatewayv1.HTTPRoute) {
	accepted := metav1.Condition{Type: "Accepted", Status: metav1.ConditionTrue, Reason: "Accepted", ObservedGeneration: route.Generation}
	resolved := accepted
	resolved.Type, resolved.Reason = "ResolvedRefs", "ResolvedRefs"
	for _, rule := range route.Spec.Rules {
		for _, backend := range rule.BackendRefs {
			if one[*corev1.Service](p.store, namespaceOf(backend.BackendObjectReference, route), string(backend.Name)) == nil {
				resolved.Status, resolved.Reason, resolved.Message = metav1.ConditionFalse, "BackendNotFound", "no service "+string(backend.Name)
			}
		}
	}
	if parents := route.Status.Parents; len(parents) > 0 {
		if last := meta.FindStatusCondition(parents[0].Conditions, resolved.Type); last != nil && last.ObservedGeneration == route.Generation && last.Message == resolved.Message {
			return
		}
	}
	accepted.LastTransitionTime, resolved.LastTransitionTime = now(), now()
	update(p.store, route, func(route *gatewayv1.HTTPRoute) {
		route.Status.Parents = nil
		for _, parent := range route.Spec.ParentRefs {
			route.Status.Parents = append(route.Status.Parents, gatewayv1.RouteParentStatus{
				ParentRef: parent, ControllerName: gatewayController, Conditions: []metav1.Condition{accepted, resolved},
			})
		}
	})
}

func namespaceOf(backend gatewayv1.BackendObjectReference, route *gatewayv1.HTTPRoute) string {
	if backend.Namespace != nil {
		return string(*backend.Namespace)
	}
	return route.Namespace
}
