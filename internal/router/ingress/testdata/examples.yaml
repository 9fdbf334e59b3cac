# Routes in namespace shop that name the Services web and api. The contract in package providers runs each.
- sends: []
  route: &ingress
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: front, namespace: shop, annotations: {nginx.ingress.kubernetes.io/affinity: cookie}}
    spec:
      ingressClassName: edge
      rules:
        - host: shop.example.com
          http:
            paths:
              - {path: /web, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
              - {path: /api, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}
- {dialect: nginx, sends: [weight, match, both, sticky], route: *ingress}
- {dialect: alb, sends: [weight, match], route: *ingress}
- {dialect: alb-conditions, sends: [weight, match], route: *ingress}
- {dialect: aws, sends: [weight, match, both, sticky], route: *ingress}
