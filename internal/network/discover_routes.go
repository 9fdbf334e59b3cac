package network

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/lists"
	"github.com/canary-step/canary-step/internal/router/providers"
	"github.com/canary-step/canary-step/pkg/route"
)

// routeDiscovery fills in the routes of a release that is starting.
type routeDiscovery struct {
	scope   router.Scope
	network *record.Network
	// found are all the routing objects that were named or listed, and moved the routes that were admitted.
	found, moved []Route
}

// find reads the routes that were named, or else all that may point at the namespace's Services.
func (d *routeDiscovery) find(ctx context.Context, snap *reconcile.Snapshot) (err error) {
	if d.scope.Named {
		d.found, err = NamedRoutes(ctx, snap)
		return err
	}
	if d.found, err = localRoutes(ctx, d.scope); apierrors.IsForbidden(err) {
		// Going on could miss a route, and leave the new pods sharing its traffic.
		return fault.Of(err).Errorf("%w\nOr name the routes with --route.", err)
	} else if err != nil {
		return err
	}
	for _, finder := range providers.With[router.Finder]() {
		others, err := finder.FindElsewhere(ctx, d.scope)
		if err != nil {
			return err
		}
		d.found = router.Union(d.found, others...)
	}
	return nil
}

// localRoutes lists the routes of the workload's namespace that need not be named.
func localRoutes(ctx context.Context, s router.Scope) (routes []Route, failures error) {
	kinds, failures := router.ServedKinds(ctx, s.View, slices.DeleteFunc(providers.Kinds(), func(k router.Kind) bool { return k.ByName })...)
	var unlisted []string
	for _, kind := range kinds {
		found, err := router.List(ctx, s.View, kind, s.Namespace, "")
		if kind.Optional && apierrors.IsForbidden(err) {
			unlisted, err = append(unlisted, kind.Name+"s"), nil
		}
		routes, failures = append(routes, found...), errors.Join(failures, err)
	}
	if len(unlisted) > 0 {
		s.Warnf("%s may not be listed, so any that point at the Services are not split\nApply the current deploy/role.yaml.", strings.Join(unlisted, " and "))
	}
	return routes, failures
}

// admitAll records each route that points at any of the Services and can be moved.
func (d *routeDiscovery) admitAll(ctx context.Context) error {
	for _, finder := range providers.With[router.Finder]() {
		if err := finder.WarnOfOthers(ctx, d.scope); err != nil {
			return err
		}
	}
	for _, r := range d.found {
		if !d.pointsAtServices(r) {
			continue
		}
		switch admission, err := r.Kind.Router.Admit(ctx, d.scope, r); {
		case err != nil:
			return err
		case admission.Ours:
		case admission.WhyNot != "" && d.scope.Named:
			return fault.Invalid.Errorf("%s cannot be moved: %s", r, admission.WhyNot)
		case admission.WhyNot != "":
			d.scope.Warnf("%s is left out, so its requests go wherever its Service sends them: %s", r, admission.WhyNot)
		default:
			r.Dialect = cmp.Or(r.Dialect, admission.Dialect)
			ref := refOf(r)
			if admission.BuiltIn {
				ref.Resource = ""
			}
			d.moved, d.network.Routes = append(d.moved, r), append(d.network.Routes, ref)
		}
	}
	return nil
}

// pointsAtServices also reads a route in the dialect that was asked for, which may know other ways to a Service.
func (d *routeDiscovery) pointsAtServices(r Route) bool {
	asked := r
	if kind, err := r.Kind.WithDialect(d.scope.Dialect); err == nil && r.Dialect == "" {
		asked.Kind = kind
	}
	return len(d.scope.Served(r))+len(d.scope.Served(asked)) > 0
}

// routes reports whether a route that is moved points at a Service.
func (d *routeDiscovery) routes(service string) bool {
	return slices.ContainsFunc(d.moved, func(r Route) bool { return d.scope.Serves(r, service) })
}

// chooseSubsets lets each Isolator claim routes, once the release's Services are known.
func (d *routeDiscovery) chooseSubsets(ctx context.Context) error {
	d.scope.Services = d.network.Services
	for _, isolator := range providers.With[router.Isolator]() {
		choice, err := isolator.ChooseSubsets(ctx, d.scope, d.found, d.moved)
		if err != nil {
			return err
		}
		d.network.Subsets = append(d.network.Subsets, lists.Map(choice.Rules, refOf)...)
		for _, r := range choice.Routes {
			d.network.Routes[slices.IndexFunc(d.network.Routes, refOf(r).Same)].Dialect = route.Dialect(choice.Dialect)
		}
	}
	return nil
}

// validateNamed refuses a --route that the release has no use for.
func (d *routeDiscovery) validateNamed(workload string) error {
	for _, r := range d.found {
		if d.scope.Named && !slices.ContainsFunc(slices.Concat(d.network.Routes, d.network.Subsets), refOf(r).Same) {
			return fault.Invalid.Errorf("%s points at no Service of %s\nCheck --route and --service.", r, workload)
		}
	}
	return nil
}
