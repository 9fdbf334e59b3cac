// Package network knows a release's Services and routes: how to find them, isolate the stable pods, give the canary its
// traffic, and leave no trace. It proposes writes; package rollout decides their order.
package network

import (
	"context"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/lists"
	"github.com/canary-step/canary-step/internal/router/providers"
	"github.com/canary-step/canary-step/pkg/route"
)

// RouteScript is a Lua script that edits routes in place of a built-in provider.
type RouteScript = providers.Script

// Discovery is what the first batch says about the network, beside the step's --service and --route.
type Discovery struct {
	Scripts        []RouteScript
	IngressDialect route.Dialect
	// Shared is true if the traffic is not to be isolated.
	Shared bool
}

// Discover finds the Services that select pods of the stable template, and the routes that point at them.
func Discover(ctx context.Context, snap *reconcile.Snapshot, release *record.Release, asked Discovery) error {
	if snap.AlwaysShares {
		return nil
	}
	services, err := findServices(ctx, snap, release.Rollout.Stable.Labels())
	if err != nil || len(services) == 0 && len(snap.Routes) == 0 {
		return err
	}
	d := routeDiscovery{scope: startingScope(snap, lists.Map(services, (*kube.Object).GetName)), network: &release.Network}
	d.scope.Dialect = router.Dialect(asked.IngressDialect)
	if err := d.find(ctx, snap); err != nil {
		return err
	}
	if release.Scripts, err = providers.AssignScripts(d.found, asked.Scripts, d.scope.Named); err != nil {
		return err
	}
	if err := d.admitAll(ctx); err != nil {
		return err
	}
	for _, svc := range services {
		wanted := d.routes(svc.GetName()) || len(snap.Services) > 0
		if wanted && svc.GetName() == snap.Governing {
			if asked.Shared {
				release.Network, release.Scripts = record.Network{}, nil
				return nil
			}
			return fault.Invalid.Errorf("Service/%s gives the pods their names, so it is never pinned\n"+
				"Route to a second Service, or use --traffic share.", snap.Governing)
		}
		// With no route to it, a headless Service is for finding peers, and a wider one is not this workload's.
		if !wanted {
			if foreign, err := ForeignPod(ctx, snap, svc); err != nil {
				return err
			} else if foreign != "" || headless(svc) || svc.GetName() == snap.Governing {
				continue
			}
		}
		release.Network.Services = append(release.Network.Services, svc.GetName())
	}
	if err := d.chooseSubsets(ctx); err != nil {
		return err
	}
	return d.validateNamed(snap.Ref.ID())
}

func findServices(ctx context.Context, snap *reconcile.Snapshot, podLabels map[string]string) ([]*kube.Object, error) {
	all, err := kube.List[kube.Object](ctx, snap.View, kube.Query{Type: kube.Services, Namespace: snap.Ref.Namespace})
	if err != nil {
		return nil, err
	}
	fits := func(svc *kube.Object) bool {
		selector := selectorOf(svc)
		delete(selector, snap.RevisionLabel)
		return svc.GetLabels()[names.CanaryServiceLabel] == "" && Selects(selector, podLabels)
	}
	for _, name := range snap.Services {
		if i := slices.IndexFunc(all, func(svc *kube.Object) bool { return svc.GetName() == name }); i < 0 {
			return nil, fault.Invalid.Errorf("Service/%s not found in namespace %s\nCheck --service.", name, snap.Ref.Namespace)
		} else if !fits(all[i]) {
			return nil, fault.Invalid.Errorf("Service/%s does not select the pods of %s\nCheck --service.", name, snap.Ref.ID())
		}
	}
	return slices.DeleteFunc(all, func(svc *kube.Object) bool {
		return !fits(svc) || len(snap.Services) > 0 && !slices.Contains(snap.Services, svc.GetName())
	}), nil
}

// SameNetwork refuses --service and --route flags that ask for what the release did not start with.
func SameNetwork(snap *reconcile.Snapshot, network record.Network) error {
	for _, name := range snap.Services {
		if !slices.Contains(network.Services, name) {
			return fault.Invalid.Errorf("the release did not start with Service/%s, but with %q\nLeave out --service.", name, network.Services)
		}
	}
	for _, text := range snap.Routes {
		if r, err := ParseRoute(snap.Ref.Namespace, text); err != nil {
			return err
		} else if !slices.ContainsFunc(slices.Concat(network.Routes, network.Subsets), r.is) {
			return fault.Invalid.Errorf("the release did not start with %s, but with %q\nLeave out --route.", text, network.Routes)
		}
	}
	return nil
}

// ErrNoRoute is the error for a traffic step on a release that has no route.
func ErrNoRoute(snap *reconcile.Snapshot) error {
	if snap.AlwaysShares {
		return fault.Invalid.Errorf("the pods of a %s always share the traffic, since a lost one comes back on the new template\n"+
			"Use scale-batch --replicas alone.", snap.Ref.Type.Kind)
	}
	return fault.Invalid.Errorf("no route points at a Service of %s, so traffic follows the number of pods\nUse scale-batch alone, "+
		"or add a route before the release. Name an IngressRoute with --route.", snap.Ref.ID())
}
