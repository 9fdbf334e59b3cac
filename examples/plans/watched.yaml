# yaml-language-server: $schema=../../schema/plan.schema.json
# The checks go on through the pause and the approval, and for half an hour after the promotion.
workload: deployment/echoserver
style: surge
approvalTimeout: 4h
verify:
  prometheus: http://prometheus.monitoring:9090
watch: true
bake: {duration: 30m, limit: 2%}
steps:
  - {weight: 10, verify: true}
  - {pause: 1h}
  - {weight: 50, verify: true}
  - {approve: true}
