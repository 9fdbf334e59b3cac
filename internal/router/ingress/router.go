package ingress

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/aws"
)

type ingressRouter struct{}

var _ router.Pacer = ingressRouter{}

// Admit finds the dialect of an Ingress that has no script.
func (ingressRouter) Admit(ctx context.Context, s router.Scope, r router.Route) (router.Admission, error) {
	switch {
	case r.Object.GetLabels()[canaryLabel] != "":
		return router.Admission{Ours: true}, nil
	case r.Dialect != "":
		return router.Admission{}, nil
	case s.Dialect != "" && s.Dialect != AWS:
		return router.Admission{Dialect: s.Dialect}, nil
	}
	controller := controllerOf(ctx, s, Class(r.Object))
	dialect, whyNot := DialectOf(r.Object, controller)
	// The finalizer may be left from before the Ingress got a class that has a dialect.
	if whyNot != "" && aws.Controls(r.Object, controller) {
		if s.Dialect == AWS {
			return router.Admission{Dialect: AWS}, nil
		}
		return router.Admission{WhyNot: "the AWS Load Balancer Controller serves it, which has no canary Ingress\nGive --ingress-dialect aws to have the Ingress itself edited."}, nil
	}
	if whyNot != "" {
		return router.Admission{WhyNot: whyNot + "\nGive --ingress-dialect if it reads nginx's or Alibaba Cloud's annotations, or else --route-script."}, nil
	}
	if controller == "" && dialect == Nginx {
		s.Warnf("%s is taken for ingress-nginx by the name of its class, which F5's controller has too\nConfirm it with --ingress-dialect nginx.", r)
	}
	return router.Admission{Dialect: dialect}, nil
}

// controllerOf returns the controller of a class, or "". A namespaced Role may not read it.
func controllerOf(ctx context.Context, s router.Scope, class string) string {
	if class == "" {
		return ""
	}
	obj, err := s.Unwatched(ctx).Get(ctx, classes.Ref("", class))
	if err != nil || obj == nil {
		return ""
	}
	controller, _, _ := unstructured.NestedString(obj.Object, "spec", "controller")
	return controller
}

// Validate checks what the other Ingresses of the namespace mean for the traffic.
func (ingressRouter) Validate(ctx context.Context, s router.Scope, r router.Route, t router.Traffic) error {
	live, err := kube.List[kube.Object](ctx, s.View, kube.Query{Type: r.Kind.Type(), Namespace: r.Namespace})
	if err != nil {
		return err
	}
	// The release's own canary Ingresses count as they will be, not as they are.
	live = slices.DeleteFunc(live, func(obj *kube.Object) bool {
		return obj.GetLabels()[canaryLabel] != "" && slices.Contains(s.Services, obj.GetLabels()[names.CanaryServiceLabel])
	})
	planned, err := planCanaries(ctx, s, t)
	for _, canary := range planned {
		if canary.route.Same(r) {
			if err := ValidateCanary(live, r.Object, canary.object, r.Dialect, s.Split(canary.service), t); err != nil {
				return err
			}
		}
		live = append(live, canary.object)
	}
	s.Warn(r.Kind.Caveats(r.Object, t)...)
	return err
}

// plannedCanary is the canary Ingress that a route will have for a Service.
type plannedCanary struct {
	route   router.Route
	service string
	object  *kube.Object
}

func planCanaries(ctx context.Context, s router.Scope, t router.Traffic) (canaries []plannedCanary, err error) {
	routes, err := s.Routes(ctx)
	for _, r := range routes {
		if r.Kind.Router != (ingressRouter{}) {
			continue
		}
		for _, service := range s.Served(r) {
			canary, err := r.Kind.Apply(r.Object, s.Split(service), t)
			if err != nil {
				return nil, err
			}
			canaries = append(canaries, plannedCanary{r, service, canary})
		}
	}
	return canaries, err
}

// Edits makes, edits or deletes a canary Ingress for each Service.
func (ingressRouter) Edits(ctx context.Context, s router.Scope, r router.Route, goal router.Goal) (all []kube.Change, err error) {
	for _, service := range s.Services {
		own := goal
		own.Traffic = s.TrafficFor(r, service, goal.Traffic)
		changes, err := editCanary(ctx, s, r, service, own)
		if err != nil {
			return nil, err
		}
		all = append(all, changes...)
	}
	return all, nil
}

// Observe reads the canary Ingresses. A change is not seen while one of them is being deleted.
func (ingressRouter) Observe(ctx context.Context, s router.Scope, r router.Route) (router.Observation, error) {
	seen := router.Observation{Traffic: map[string]router.Traffic{}}
	for _, service := range s.Services {
		canary, err := findCanary(ctx, s, r, service)
		if err != nil {
			return router.Observation{}, err
		} else if canary == nil {
			continue
		}
		if canary.GetDeletionTimestamp() != nil && seen.Unseen == "" {
			seen.Unseen = r.Kind.Name + "/" + canary.GetName() + " is still being deleted"
		}
		if s.Serves(r, service) {
			seen.Traffic[service] = r.Kind.Read(canary, s.Split(service))
		}
	}
	return seen, nil
}

// Pace goes by the dialect. What a script's annotations are for is not known.
func (ingressRouter) Pace(kind router.Kind, obj *unstructured.Unstructured) router.Pace {
	editor, known := kind.Editor.(annotated)
	return router.Pace{
		Settle: kind.Settle, Cloud: known && editor.dialect != Nginx, MaybeCloud: !known,
		Lingers: editor.dialect == Nginx && obj != nil && (hasAffinity(obj) || servedByTraefik(obj)),
	}
}
