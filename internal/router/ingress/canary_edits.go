package ingress

import (
	"context"
	"reflect"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/router"
)

// canaryLabel marks the object that carries a route's canary traffic, and names that route.
const canaryLabel = names.Prefix + "canary-route"

// findCanary returns the canary Ingress that stands beside a route for a Service, or nil. It goes by labels, since the name that an
// Editor would choose can change with the route.
func findCanary(ctx context.Context, s router.Scope, r router.Route, service string) (*kube.Object, error) {
	query := kube.Query{Type: r.Kind.Type(), Namespace: r.Namespace, Selector: canaryLabel + "=" + names.Label(r.Name)}
	canaries, err := kube.List[kube.Object](ctx, s.View, query)
	if i := slices.IndexFunc(canaries, func(obj *kube.Object) bool { return obj.GetLabels()[names.CanaryServiceLabel] == service }); i >= 0 {
		return canaries[i], err
	}
	return nil, err
}

// editCanary returns the change that makes, edits or deletes a canary Ingress. The route may be gone if there is no traffic.
func editCanary(ctx context.Context, s router.Scope, r router.Route, service string, goal router.Goal) ([]kube.Change, error) {
	t, split, traffic, why := r.Kind.Type(), s.Split(service), goal.Traffic, goal.Why
	have, err := findCanary(ctx, s, r, service)
	if err != nil || have == nil && traffic.IsZero() {
		return nil, err
	}
	if traffic.IsZero() {
		// A finalizer keeps it until the controller has reprogrammed its load balancer. Observe waits for that.
		if have.GetDeletionTimestamp() != nil {
			return nil, nil
		}
		return kube.DeleteAndAwait(t, have, why), nil
	}
	want, err := r.Kind.Apply(r.Object, split, traffic)
	if err != nil {
		return nil, err
	}
	want.SetLabels(kube.LabelsForCopy(r.Object))
	want.SetOwnerReferences(kube.Owner(r.Object))
	kube.SetLabel(want, canaryLabel, names.Label(r.Name))
	kube.SetLabel(want, names.CanaryServiceLabel, service)
	if goal.Mark(want); have == nil {
		if other, err := s.View.Get(ctx, t.Ref(r.Namespace, want.GetName())); err != nil {
			return nil, err
		} else if other != nil && other.GetLabels()[canaryLabel] != names.Label(r.Name) {
			return nil, fault.Invalid.Errorf("%s/%s exists and is not ours, and the canary needs that name\nRename it, or use --traffic share.", r.Kind.Name, want.GetName())
		}
		if r.Dialect == Nginx {
			return kube.Create(t, withoutTraffic(want), "create it, with no traffic yet"), nil
		}
		return kube.Create(t, want, why), nil
	}
	// Controllers annotate what they serve, so annotations are replaced only when the traffic is wrong.
	right := reflect.DeepEqual(have.Object["spec"], want.Object["spec"]) && r.Kind.Read(have, split).Equal(traffic)
	changes := kube.Edit(t, have, "", func(obj *kube.Object) {
		if !right {
			obj.SetAnnotations(nil)
			kube.Set(obj, want.Object["spec"], "spec")
		}
		for key, value := range want.GetAnnotations() {
			kube.Set(obj, value, "metadata", "annotations", key)
		}
		goal.Mark(obj)
	})
	if len(changes) > 0 && !right {
		changes[0].Why = why
	}
	return changes, nil
}

// withoutTraffic edits an nginx canary to take no request. No precondition fences a creation, so one that was stalled
// could land after a rollback has deleted the canary Service. The traffic comes with the next write, which has one.
func withoutTraffic(canary *kube.Object) *kube.Object {
	prefix := nginx{}.prefix()
	for _, key := range []string{prefix + keyHeader, prefix + keyHeaderValue, prefix + keyHeaderPattern, prefix + keyCookie, askedKey, stickyKey} {
		kube.SetAnnotation(canary, key, "")
	}
	kube.SetAnnotation(canary, prefix+keyWeight, "0")
	return canary
}
