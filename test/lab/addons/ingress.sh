# shellcheck shell=bash
# A second Traefik, on port 8000, that serves Ingresses of the class nginx by their ingress-nginx annotations. It is apart
# from the gateway so that neither reloads for the other's changes, and it delays them by about half a second at most.

ingress_install() { conda_install "$TRAEFIK_DIR" traefik="$TRAEFIK_VERSION"; }

ingress_start() {
  kube apply -f - <<YAML
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
YAML
  background traefik-ingress "$TRAEFIK_DIR/bin/traefik" --entrypoints.web.address=:8000 --providers.kubernetesingressnginx \
    --providers.kubernetesingressnginx.throttleDuration=400ms --providers.providersThrottleDuration=100ms \
    --global.checknewversion=false --global.sendanonymoususage=false
  await inside bash -c ': </dev/tcp/127.0.0.1/8000'
}
