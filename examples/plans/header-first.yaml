# yaml-language-server: $schema=../../schema/plan.schema.json
# Testers get the new version first. Everyone else gets it after an approval.
workload: deployment/web
namespace: shop
approvalTimeout: 4h
canaryLabels:
  track: canary
steps:
  - replicas: 1
    match:
      - headers: {x-canary: "yes"}
      - cookies: {beta: "1"}
        method: GET
    verify:
      probeUrl: http://web-canary.shop.svc/healthz
      expectStatus: [200, 204]
    approve: true
  - weight: 20
    verify: true
  - weight: 50
    pause: 5m
verify:
  duration: 1m
