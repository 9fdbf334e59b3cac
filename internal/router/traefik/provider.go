// Package traefik moves traffic on Traefik's IngressRoutes.
package traefik

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/canary-step/canary-step/internal/router"
)

// object is a piece of an unstructured object.
type object = map[string]any

// settle is longer than the default, since an IngressRoute has no status, and Traefik applies changes up to 2 s late.
const settle = 5 * time.Second

// Provider returns the entry for the list of providers.
func Provider() router.Provider {
	return router.Provider{Name: "traefik", Kinds: []router.Kind{{
		Name: "IngressRoute", Resource: schema.GroupVersionResource{Group: "traefik.io", Version: "v1alpha1", Resource: "ingressroutes"},
		Writes: []string{"patch"}, Optional: true, ByName: true, Settle: settle, Editor: ingressRoute{}, Router: traefikRouter{},
	}}}
}
