# Routes in namespace shop that name the Services web and api. The contract in package providers runs each.
- sends: [weight, match, both, sticky, mirror]
  route:
    apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: front, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - matches: [{path: {type: PathPrefix, value: /web}}]
          backendRefs: [{group: "", kind: Service, name: web, port: 80, weight: 1}]
        - matches: [{path: {type: PathPrefix, value: /api}}]
          backendRefs: [{group: "", kind: Service, name: api, port: 80, weight: 1}]
- sends: [weight, match, both]
  route:
    apiVersion: gateway.networking.k8s.io/v1
    kind: GRPCRoute
    metadata: {name: front, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - matches: [{method: {type: Exact, service: shop.Web}}]
          backendRefs: [{group: "", kind: Service, name: web, port: 80, weight: 1}]
        - matches: [{method: {type: Exact, service: shop.Api}}]
          backendRefs: [{group: "", kind: Service, name: api, port: 80, weight: 1}]
- sends: [weight]
  route:
    apiVersion: gateway.networking.k8s.io/v1
    kind: TCPRoute
    metadata: {name: front, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - backendRefs: [{group: "", kind: Service, name: web, port: 80, weight: 1}]
        - backendRefs: [{group: "", kind: Service, name: api, port: 80, weight: 1}]
- sends: [weight]
  route:
    apiVersion: gateway.networking.k8s.io/v1
    kind: TLSRoute
    metadata: {name: front, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - backendRefs: [{group: "", kind: Service, name: web, port: 80, weight: 1}]
        - backendRefs: [{group: "", kind: Service, name: api, port: 80, weight: 1}]
