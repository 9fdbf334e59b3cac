# yaml-language-server: $schema=../../schema/plan.schema.json
# Staging first, then Europe two clusters at a time, then the rest. A failure anywhere takes the earlier ones back.
workload: deployment/web
namespace: shop
steps:
  - {weight: 20, verify: true}
  - {weight: 50, verify: true}
verify:
  duration: 2m
onFail: undo
waves:
  - name: staging
    targets: [{context: staging, namespace: shop-staging, name: staging}]
    bake: 30m
  - name: europe
    targets: [eu-1, eu-2, eu-3]
    parallel: 2
    approve: true
  - name: world
    targets: [us-1, us-2, ap-1]
