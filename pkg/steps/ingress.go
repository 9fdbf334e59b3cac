package steps

import (
	"context"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/pkg/route"
)

// ingressDialect returns the dialect of an Ingress that points at one of the Services and has no script. given is
// --ingress-dialect. With no dialect, whyNot says why the Ingress cannot be moved, and what would help.
func (s *session) ingressDialect(ctx context.Context, r liveRoute, given route.Dialect) (dialect route.Dialect, whyNot string) {
	if given != "" {
		return given, ""
	}
	controller := s.ingressController(ctx, route.IngressClass(r.object))
	if dialect, whyNot = route.IngressDialect(r.object, controller); whyNot != "" {
		return "", whyNot + "; give --ingress-dialect if it reads nginx's or Alibaba Cloud's annotations, or else --route-script"
	}
	if controller == "" && dialect == route.Nginx {
		s.warnf("%s is taken for ingress-nginx by the name of its class, which F5's controller has too; confirm it with --ingress-dialect nginx", r)
	}
	return dialect, ""
}

// ingressController returns the controller of a class, or "". A namespaced Role may not read it.
func (s *session) ingressController(ctx context.Context, class string) string {
	if class == "" {
		return ""
	}
	classes := kube.NewType(networkingv1.GroupName, "v1", "ingressclasses", "IngressClass")
	// It may only be got, so it stays out of the step's view, which would watch it.
	obj, err := kube.NewView(ctx, s.view.Client, false).Get(ctx, classes.Ref("", class))
	if err != nil || obj == nil {
		return ""
	}
	controller, _, _ := unstructured.NestedString(obj.Object, "spec", "controller")
	return controller
}

// plannedTwin is the twin that a route will have for a Service.
type plannedTwin struct {
	route   liveRoute
	service string
	object  *kube.Object
}

// vetIngress checks what the other Ingresses mean for traffic on r, which may be of any kind.
func (w *world) vetIngress(ctx context.Context, r liveRoute, traffic route.Traffic) error {
	if !r.kind.Twin {
		return nil
	}
	live, err := kube.List[kube.Object](ctx, w.session.view, kube.Query{Type: typeOf(r.kind), Namespace: r.Namespace})
	if err != nil {
		return err
	}
	// The release's own twins count as they will be, not as they are.
	live = slices.DeleteFunc(live, func(obj *kube.Object) bool {
		return obj.GetLabels()[twinLabel] != "" && slices.Contains(w.release.Network.Services, obj.GetLabels()[serviceCopyLabel])
	})
	planned, err := w.planTwins(ctx, traffic)
	for i, twin := range planned {
		if twin.route.Route != r.Route {
			continue
		}
		others := slices.Clone(live)
		for _, earlier := range planned[:i] {
			others = append(others, earlier.object)
		}
		if err := route.VetTwin(others, r.object, twin.object, r.Dialect, w.split(twin.service), traffic); err != nil {
			return err
		}
	}
	w.session.warnAll(r.kind.Caveats(r.object, traffic))
	return err
}

func (w *world) planTwins(ctx context.Context, traffic route.Traffic) (twins []plannedTwin, err error) {
	routes, err := w.routes(ctx)
	for _, r := range routes {
		if !r.kind.Twin {
			continue
		}
		for _, service := range w.served(r) {
			twin, err := r.kind.Apply(r.object, w.split(service), traffic)
			if err != nil {
				return nil, err
			}
			twins = append(twins, plannedTwin{r, service, twin})
		}
	}
	return twins, err
}
