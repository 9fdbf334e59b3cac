# yaml-language-server: $schema=../../schema/plan.schema.json
# Three weights, each judged by the new pods' share of errors.
workload: deployment/web
style: surge     # the promotion keeps the verified pods
prestart: true   # the next step's pods start while this one is verified
steps:
  - {weight: 10, verify: true}
  - {weight: 30, verify: true}
  - {weight: 50, verify: {duration: 5m}, pause: 10m}
verify:
  duration: 2m
  prometheus: http://prometheus.monitoring:9090
  query: >-
    (sum(rate(http_requests_total{namespace="<<.Namespace>>", pod=~"<<.CanaryPods>>", code=~"5.."}[1m])) or vector(0))
    / sum(rate(http_requests_total{namespace="<<.Namespace>>", pod=~"<<.CanaryPods>>"}[1m]))
  max: 0.01
