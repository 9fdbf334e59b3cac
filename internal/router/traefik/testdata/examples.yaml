# Routes in namespace shop that name the Services web and api. The contract in package providers runs each.
- sends: [weight, match, both]
  route:
    apiVersion: traefik.io/v1alpha1
    kind: IngressRoute
    metadata: {name: front, namespace: shop}
    spec:
      routes:
        - {match: "Host(`shop.example.com`) && PathPrefix(`/web`)", services: [{name: web, port: 80}]}
        - {match: "Host(`shop.example.com`) && PathPrefix(`/apis`)", services: [{name: api, port: http, weight: 9}, {name: old, port: 80}]}
