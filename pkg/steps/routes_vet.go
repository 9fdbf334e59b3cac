package steps

import (
	"context"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/route"
)

// vetRoutes checks what the objects around each route mean for this traffic, and returns the routes' changes.
func (w *world) vetRoutes(ctx context.Context, traffic route.Traffic) (kube.Move, error) {
	move, err := w.editRoutes(ctx, traffic, record.Marker.Put)
	if err != nil || traffic.IsZero() {
		return move, err
	}
	routes, err := w.routes(ctx)
	for _, r := range routes {
		for _, vet := range []func(context.Context, liveRoute, route.Traffic) error{w.vetGateway, w.vetIngress, w.vetIstio} {
			if err := vet(ctx, r, traffic); err != nil {
				return kube.Move{}, err
			}
		}
	}
	return move, err
}

func (s *session) warnAll(warnings []string) {
	for _, warning := range warnings {
		s.warnf("%s", warning)
	}
}
