package providers_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/routertest"
	"github.com/canary-step/canary-step/test/memory"
)

// oneRoute is a release of the Service web that has only the example's route.
type oneRoute struct {
	example
	cluster *memory.Cluster
	view    *kube.View
}

func (o oneRoute) Recorded() []router.Route {
	return []router.Route{{Kind: o.kind, Namespace: o.Route.GetNamespace(), Name: o.Route.GetName(), Dialect: o.Dialect}}
}

func (o oneRoute) Routes(ctx context.Context) (routes []router.Route, err error) {
	o.cluster.Settle() // A controller that wrote its status later would make the next change stale.
	o.view.Reset()
	routes = o.Recorded()
	routes[0].Object, err = o.view.Get(ctx, o.kind.Type().Ref(routes[0].Namespace, routes[0].Name))
	return routes, err
}

func (oneRoute) SubsetRules(context.Context) ([]router.Route, error) { return nil, nil }
func (oneRoute) ValidateIsolation(context.Context) error             { return nil }

// inCluster runs a test with the example's route in a cluster, under a Role that has only what its provider declares,
// and the reading of Services that every release needs.
func (e example) inCluster(t *testing.T, test func(*testing.T, router.Scope)) {
	synctest.Test(t, func(t *testing.T) {
		c := memory.New(t)
		client, err := kube.NewClient(c.Config())
		if err != nil {
			t.Fatal(err)
		}
		for _, kind := range e.provider.Kinds {
			routertest.Install(t, c, client, kind.Type())
		}
		routertest.Install(t, c, client, e.kind.Type(), e.Route)
		c.Settle()
		c.SetRole(routertest.Rules(append(e.provider.Needs(), e.kind.Need(), kube.Read(kube.Services))...))
		c.SetClusterRole(routertest.Rules(e.provider.ClusterReads...))
		view := kube.NewView(t.Context(), client, false)
		test(t, router.Scope{
			View: view, Namespace: memory.Namespace, Services: []string{"web"}, AssumeMirroring: true, HasTraffic: true,
			Warnf: t.Logf, Release: oneRoute{e, c, view},
		})
	})
}

func theRoute(t *testing.T, s router.Scope) router.Route {
	t.Helper()
	routes, err := s.Routes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return routes[0]
}

// move writes what the Router proposes. Asked again, it must propose nothing. It may first create an object that has no traffic.
func move(t *testing.T, s router.Scope, read func() router.Route, traffic router.Traffic) {
	t.Helper()
	mark := map[bool]string{false: "true"}[traffic.IsZero()]
	goal := router.Goal{Traffic: traffic, Why: "move", Mark: func(obj *kube.Object) { kube.SetLabel(obj, "marked", mark) }}
	for _, wantChanges := range []bool{true, false} {
		r := read()
		changes, err := r.Kind.Router.Edits(t.Context(), s, r, goal)
		if wantChanges && len(changes) == 1 && changes[0].Before == nil && r.Kind.Read(changes[0].After, s.Split("web")).IsZero() {
			if changes[0].After.GetLabels()["marked"] != mark {
				t.Errorf("%s: %s is created unmarked", traffic, changes[0].Ref())
			}
			routertest.Write(t, s.View, changes)
			changes, err = r.Kind.Router.Edits(t.Context(), s, read(), goal)
		}
		if err != nil || (len(changes) > 0) != wantChanges {
			t.Fatalf("%s: got %d changes and %v, want changes: %t", traffic, len(changes), err, wantChanges)
		}
		for _, change := range changes {
			if change.Why != goal.Why || change.After != nil && change.After.GetLabels()["marked"] != mark {
				t.Errorf("%s: the change to %s is unmarked, or is for %q", traffic, change.Ref(), change.Why)
			}
		}
		routertest.Write(t, s.View, changes)
	}
}

// contents returns what an owner would see of all the objects of a route's kind.
func contents(t *testing.T, s router.Scope, kind router.Kind) (all []any) {
	t.Helper()
	routes, err := router.List(t.Context(), s.Unwatched(t.Context()), kind, s.Namespace, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range routes {
		all = append(all, r.Name, r.Object.GetLabels(), r.Object.GetAnnotations(), r.Object.Object["spec"])
	}
	return all
}

func TestRoutersMoveTrafficWithThePermissionsTheyDeclare(t *testing.T) {
	forExamples(t, func(t *testing.T, e example) {
		if len(e.Sends) == 0 {
			return // TestEditorsRefuseWhatTheyCannotSend has all there is to say of it.
		}
		e.inCluster(t, func(t *testing.T, s router.Scope) {
			ctx, own, before := t.Context(), e.kind.Router, contents(t, s, e.kind)
			read := func() router.Route { return theRoute(t, s) }
			if admission, err := own.Admit(ctx, s, read()); err != nil || admission.Ours || admission.WhyNot != "" {
				t.Fatalf("not admitted: %+v, %v", admission, err)
			}
			for _, traffic := range append(e.traffic(true), router.Traffic{}) {
				if !traffic.IsZero() {
					if err := own.Validate(ctx, s, read(), traffic); err != nil {
						t.Fatalf("%s is refused: %v", traffic, err)
					}
				}
				move(t, s, read, traffic)
				if seen, err := own.Observe(ctx, s, read()); err != nil || !seen.Traffic["web"].Equal(traffic) {
					t.Errorf("observed %+v and %v after %s", seen, err, traffic)
				}
			}
			if diff := cmp.Diff(before, contents(t, s, e.kind)); diff != "" {
				t.Errorf("a trace is left (-before +after):\n%s", diff)
			}
		})
	})
}

func TestRoutersTakeTrafficOffARouteThatWasDeleted(t *testing.T) {
	forExamples(t, func(t *testing.T, e example) {
		if len(e.Sends) == 0 {
			return
		}
		e.inCluster(t, func(t *testing.T, s router.Scope) {
			move(t, s, func() router.Route { return theRoute(t, s) }, e.traffic(true)[0])
			changes, err := e.kind.Router.Edits(t.Context(), s, s.Recorded()[0], router.Goal{Mark: func(*kube.Object) {}})
			deletesCopy := len(changes) == 1 && changes[0].Action() == "delete" && changes[0].Ref().Name != e.Route.GetName()
			if err != nil || e.kind.Copy != nil && !deletesCopy || e.kind.Copy == nil && len(changes) > 0 {
				t.Errorf("got %+v, %v", changes, err)
			}
		})
	})
}
