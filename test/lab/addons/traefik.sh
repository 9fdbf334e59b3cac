# shellcheck shell=bash
# A third Traefik, on port 8100, that serves IngressRoutes. Like the gateway, it applies changes up to LAB_THROTTLE late.
# The CRDs are our own, and have no schema. Traefik starts only once it can list every one of these kinds.
traefik_install() { conda_install "$TRAEFIK_DIR" traefik="$TRAEFIK_VERSION"; }

traefik_start() {
  local kind plural
  for kind in IngressRoute IngressRouteTCP IngressRouteUDP Middleware MiddlewareTCP ServersTransport ServersTransportTCP \
    TLSOption TLSStore TraefikService; do
    plural=${kind,,}s
    cat <<YAML
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: $plural.traefik.io}
spec:
  group: traefik.io
  scope: Namespaced
  names: {kind: $kind, plural: $plural}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
YAML
  done | kube apply -f -
  await kube wait crd/ingressroutes.traefik.io --for condition=Established --timeout 1s
  background traefik-crd "$TRAEFIK_DIR/bin/traefik" --entrypoints.web.address=:8100 --providers.kubernetescrd \
    --providers.providersThrottleDuration="${LAB_THROTTLE:-2s}" \
    --global.checknewversion=false --global.sendanonymoususage=false
  await inside bash -c ': </dev/tcp/127.0.0.1/8100'
}
