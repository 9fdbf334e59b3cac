# An API, its worker and a front end in one release: canary-step run -f together.yaml --image 2.0
name: shop
workloads:                               # promoted in this order
  - workload: deployment/api
    image: registry.example.com/shop/api:<<.Image>>
    verify: {probeUrl: "http://api-canary.shop.svc/healthz"}
  - workload: deployment/worker          # no Service: a weight is its share of the pods
    image: registry.example.com/shop/worker:<<.Image>>
  - workload: deployment/web
    image: registry.example.com/shop/web:<<.Image>>
    verify: {probeUrl: "http://web-canary.shop.svc/"}
style: surge
steps:
  - {weight: 20, verify: true}
  - {weight: 50, verify: true, approve: true}
verify:
  duration: 2m
