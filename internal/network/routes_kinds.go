package network

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/providers"
	"github.com/canary-step/canary-step/pkg/route"
)

// kindOf returns a recorded route's kind, at the version that the cluster serves but without its dialect.
func kindOf(ref record.Route) (router.Kind, error) {
	version, err := schema.ParseGroupVersion(ref.APIVersion)
	if err != nil {
		return router.Kind{}, fault.Invalid.Errorf("the record of %s is damaged: %w\nSee docs/recovery.md.", ref, err)
	}
	kind, err := providers.KindFor(strings.TrimSuffix(ref.Kind+"."+version.Group, "."))
	if ref.Resource != "" && (err != nil || kind.ByName && ref.Dialect == route.Script) {
		return providers.Custom(ref.Kind, version.WithResource(ref.Resource)), nil
	}
	kind.Resource.Version = cmp.Or(version.Version, kind.Resource.Version)
	return kind, err
}

// kindWithEditor returns a recorded route's kind, with what edits it.
func kindWithEditor(ref record.Route, scripts map[string]string) (router.Kind, error) {
	kind, err := kindOf(ref)
	if err != nil {
		return kind, err
	}
	return providers.WithEditor(kind, router.Dialect(ref.Dialect), scripts, *cmp.Or(ref.Sent, &route.Traffic{}))
}

// routeOf and refOf convert between a route and the record's name for it.
func routeOf(ref record.Route, kind router.Kind, obj *kube.Object) Route {
	return Route{Kind: kind, Namespace: ref.Namespace, Name: ref.Name, Dialect: router.Dialect(ref.Dialect), Object: obj}
}

func refOf(r Route) record.Route {
	return record.Route{
		Kind: r.Kind.Name, Namespace: r.Namespace, Name: r.Name, Dialect: route.Dialect(r.Dialect),
		APIVersion: r.Kind.Resource.GroupVersion().String(), Resource: r.Kind.Resource.Resource,
	}
}

// servedKind finds the kind of a --route in the cluster.
func servedKind(ctx context.Context, view *kube.View, name string) (router.Kind, error) {
	if kind, unknown := providers.KindFor(name); unknown == nil {
		return router.ServedKind(ctx, view, kind, name)
	}
	word, group, _ := strings.Cut(name, ".")
	served, err := view.Served(ctx, word, group)
	if version, rest, ok := strings.Cut(group, "."); served == nil && err == nil && ok {
		served, err = view.Served(ctx, word, rest, version)
	}
	if served == nil || err != nil {
		return router.Kind{}, cmp.Or(err, router.NotServed(name))
	}
	return providers.Custom(served.Kind, served.GroupVersionResource), nil
}
