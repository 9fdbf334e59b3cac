package aws

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

// settle is for a target group to register its pods and find them healthy. It is an estimate.
const settle = time.Minute

type awsRouter struct{ router.InPlace }

var _ interface {
	router.Pacer
	router.Introducer
} = awsRouter{}

// Controls reports whether the AWS Load Balancer Controller serves an Ingress: by its class's controller or, if that is
// not known and so empty, by the finalizer that it adds. Any other would fail the requests of an edited path.
func Controls(obj *unstructured.Unstructured, controller string) bool {
	return controller == "ingress.k8s.aws/alb" || controller == "" && slices.ContainsFunc(obj.GetFinalizers(), func(name string) bool {
		return name == "ingress.k8s.aws/resources" || strings.HasPrefix(name, "group.ingress.k8s.aws/")
	})
}

// Validate checks the Service's annotations, which the controller reads too.
func (awsRouter) Validate(ctx context.Context, s router.Scope, r router.Route, t router.Traffic) error {
	sticky := t.Sticky != nil || stickyTargets(r.Object.GetAnnotations())
	for _, name := range s.Served(r) {
		// Apply would take an action with no marker for an edit of ours, and remove it in the end.
		annotations, split := r.Object.GetAnnotations(), s.Split(name)
		if _, found := splitIn(annotations, split); found && !s.HasTraffic && annotations[edit.MarkerKey(r.Object, split)] == "" {
			return fault.Invalid.Errorf("%s already splits Service/%s by an action of your own, which a step would overwrite\nRemove the action, and give its paths the Service's port.", r, name)
		}
		service, err := s.View.Get(ctx, kube.Services.Ref(s.Namespace, name))
		if err != nil {
			return err
		} else if service == nil {
			continue // Pinning reports it.
		}
		if err := checkService(service, r); err != nil {
			return err
		}
		if sticky && t.Weight > 0 {
			s.Warnf("on %s, a browser keeps its side for a day or until the split goes: another weight moves only new ones", r)
		}
	}
	return nil
}

// checkService holds for a match too, since the canary is first named at weight 0.
func checkService(service *kube.Object, r router.Route) error {
	for key := range service.GetAnnotations() {
		if strings.HasPrefix(key, prefix+"auth-") {
			return fault.Invalid.Errorf("Service/%s has %s, which the controller ignores once a rule has two target groups, so requests would bypass it\n"+
				"Move the auth annotations to %s.", service.GetName(), key, r)
		}
	}
	if stickyTargets(service.GetAnnotations()) && !stickyTargets(r.Object.GetAnnotations()) {
		return fault.Invalid.Errorf("Service/%s has sticky targets, and AWS would refuse to split them\nMove its target-group-attributes to %s.", service.GetName(), r)
	}
	return nil
}

// Edits says why even where only annotations change: the traffic is in them, so a reset of one is drift.
func (a awsRouter) Edits(ctx context.Context, s router.Scope, r router.Route, goal router.Goal) ([]kube.Change, error) {
	changes, err := a.InPlace.Edits(ctx, s, r, goal)
	if len(changes) > 0 && !maps.Equal(settings(r.Object), settings(changes[0].After)) {
		changes[0].Why = goal.Why
	}
	return changes, err
}

// settings returns the annotations that the controller reads.
func settings(obj *kube.Object) map[string]string {
	annotations := obj.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !strings.HasPrefix(key, prefix) })
	return annotations
}

func (awsRouter) Pace(router.Kind, *unstructured.Unstructured) router.Pace {
	return router.Pace{Settle: settle, Cloud: true}
}

// Introduce leaves an Ingress that has an edit, or cannot take one, as it is.
func (awsRouter) Introduce(_ router.Kind, obj *unstructured.Unstructured, s router.Split) *unstructured.Unstructured {
	if _, marked := obj.GetAnnotations()[edit.MarkerKey(obj, s)]; !marked {
		if out, err := apply(obj, s, router.Traffic{}, true); err == nil {
			return out
		}
	}
	return obj.DeepCopy()
}
