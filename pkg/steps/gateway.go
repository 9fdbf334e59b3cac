package steps

import (
	"context"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/pkg/route"
)

func inGatewayAPI(kind route.Kind) bool { return kind.Resource.Group == gatewayv1.GroupName }

// gatewayType returns a namespaced type of Gateway API at the newest version that the cluster serves, or nil.
func (s *session) gatewayType(ctx context.Context, resource string) (*kube.Type, error) {
	return s.view.Served(ctx, resource, gatewayv1.GroupName, "v1", "v1beta1", "v1alpha2")
}

// vetGateway checks that the grants and the gateways allow traffic on r, which may be of any kind.
func (w *world) vetGateway(ctx context.Context, r liveRoute, traffic route.Traffic) error {
	if !inGatewayAPI(r.kind) {
		return nil
	}
	for _, service := range w.served(r) {
		if err := w.session.vetGrant(ctx, r, names.Canary(service)); err != nil {
			return err
		}
	}
	if traffic.Mirror == 0 {
		return nil
	}
	features, err := w.mirrorFeatures(r, traffic)
	if err != nil || len(features) == 0 {
		return err
	}
	return w.session.vetMirrorSupport(ctx, r, features)
}
