package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/canary-step/canary-step/test/load"
)

// TraefikURL is where the add-on traefik serves IngressRoutes.
const TraefikURL = "http://127.0.0.1:8100"

// Traefik's resources.
const (
	IngressRoutes Resource = "ingressroutes.v1alpha1.traefik.io"
	Middlewares   Resource = "middlewares.v1alpha1.traefik.io"
)

// CreateTraefik creates one of Traefik's objects from the YAML of its spec.
func (a *App) CreateTraefik(ctx context.Context, resource Resource, kind, name, spec string) (Custom, error) {
	manifest := fmt.Sprintf("{apiVersion: traefik.io/v1alpha1, kind: %s, metadata: {name: %s, namespace: %s}, spec: %s}", kind, name, a.Namespace, spec)
	return a.CreateCustom(ctx, resource, manifest, "")
}

// SyncTraefik returns once every IngressRoute is served as it was at the call. It adds one of its own and waits for its answer.
func (a *App) SyncTraefik(ctx context.Context) error {
	name := "sync-" + rand.String(10)
	probe, err := a.CreateTraefik(ctx, IngressRoutes, "IngressRoute", name, "{routes: [{match: 'Host(`"+name+"`)', services: [{name: noop@internal, kind: TraefikService}]}]}")
	if err != nil {
		return err
	}
	return errors.Join(Await(ctx, func(ctx context.Context) error {
		reply, err := load.Send(ctx, load.Request{URL: TraefikURL, Host: name})
		if err != nil {
			return err
		}
		return expect(reply.Status == http.StatusTeapot, "IngressRoute %s is not served: status %d", name, reply.Status)
	}), probe.Close(ctx))
}
