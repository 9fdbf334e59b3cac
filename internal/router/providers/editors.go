package providers

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
	"github.com/canary-step/canary-step/internal/router/script"
)

// Custom describes a kind that is not built in, and that only a script can edit.
func Custom(name string, resource schema.GroupVersionResource) router.Kind {
	return script.Custom(name, resource)
}

// WithEditor returns the kind with what edits a route of a dialect. scripts are the release's sources by resource, and
// sent what the route has been given, in case its marker is lost.
func WithEditor(kind router.Kind, dialect router.Dialect, scripts map[string]string, sent router.Traffic) (router.Kind, error) {
	if dialect == router.Script || kind.Editor == nil {
		return script.Scripted(kind, scripts[kind.Resource.GroupResource().String()])
	}
	kind, err := kind.WithDialect(dialect)
	return edit.Recalling(kind, sent), err
}

// Script is a value of --route-script.
type Script struct {
	// Kind is empty for the kinds that have no Editor and the named routes of connections or IngressRoutes or, if there are
	// none, the kinds that are copied.
	Kind   string
	Source string
}

// AssignScripts gives each script to the routes that it is for, and every route its Editor. It returns the sources by
// resource. named says that the routes are those of --route.
func AssignScripts(routes []router.Route, scripts []Script, named bool) (sources map[string]string, err error) {
	custom := func(r router.Route) bool {
		return r.Kind.Editor == nil || named && (r.Kind.Streams || r.Kind.ByName)
	}
	anyCustom := slices.ContainsFunc(routes, custom)
	for _, given := range scripts {
		used := false
		for i, r := range routes {
			if meant := r.Kind.Is(given.Kind) || given.Kind == "" && (custom(r) || !anyCustom && r.Kind.Copy != nil); !meant {
				continue
			}
			resource := r.Kind.Resource.GroupResource().String()
			if other, has := sources[resource]; has && other != given.Source {
				return nil, fault.Invalid.Errorf("two scripts are for %s\nWrite each as --route-script KIND=FILE.", r)
			}
			if sources == nil {
				sources = map[string]string{}
			}
			sources[resource], routes[i].Dialect, used = given.Source, router.Script, true
		}
		if !used {
			return nil, fault.Invalid.Errorf("--route-script has no route to edit\nName one with --route, and its kind with --route-script KIND=FILE.")
		}
	}
	for i, r := range routes {
		if r.Kind.Editor == nil && r.Dialect != router.Script {
			return nil, fault.Invalid.Errorf("no provider is built in for %s\nAdd --route-script FILE.lua.", r)
		}
		if routes[i].Kind, err = WithEditor(r.Kind, r.Dialect, sources, router.Traffic{}); err != nil {
			return nil, fmt.Errorf("--route-script for %s: %w", r, err)
		}
	}
	return sources, nil
}
