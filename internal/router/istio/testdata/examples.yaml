# Routes in namespace shop that name the Services web and api. The contract in package providers runs each.
- sends: [weight, match, both, sticky, mirror]
  route:
    apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: front, namespace: shop}
    spec:
      hosts: [shop.example.com]
      http:
        - {match: [{uri: {prefix: /web}}], route: [{destination: {host: web}}]}
        - {match: [{uri: {prefix: /api}}], route: [{destination: {host: api}}]}
- dialect: subset
  sends: [weight, match, both, sticky, mirror]
  route:
    apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: front, namespace: shop}
    spec:
      hosts: [shop.example.com]
      http:
        - {match: [{uri: {prefix: /web}}], route: [{destination: {host: web, subset: v1}}]}
        - {match: [{uri: {prefix: /api}}], route: [{destination: {host: api, subset: v1}}]}
- dialect: subsets
  sends: [weight, match, both, sticky, mirror]
  route:
    apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: front, namespace: shop}
    spec:
      hosts: [shop.example.com]
      http:
        - {match: [{uri: {prefix: /web}}], route: [{destination: {host: web, subset: v1}}]}
        - {match: [{uri: {prefix: /api}}], route: [{destination: {host: api, subset: v1}}]}
- sends: []
  route:
    apiVersion: networking.istio.io/v1
    kind: DestinationRule
    metadata: {name: web, namespace: shop}
    spec: {host: web, subsets: [{name: v1, labels: {version: v1}}]}
