# canary-step import -f canary.yaml
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: web
  namespace: shop
spec:
  provider: istio
  metricsServer: http://prometheus.monitoring:9090
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  service: {port: 80}
  analysis:
    interval: 1m
    threshold: 3
    stepWeight: 20
    maxWeight: 50
    metrics:
      - name: request-success-rate
        thresholdRange: {min: 99}
      - name: queue
        templateRef: {name: queue}
        thresholdRange: {max: 100}
    webhooks:
      - name: smoke
        type: pre-rollout
        url: http://loadtester.ci/
        timeout: 30s
        metadata: {type: bash, cmd: "curl -f http://web-canary.shop/healthz"}
      - {name: sign-off, type: confirm-promotion, url: http://loadtester.ci/gate/check}
---
apiVersion: flagger.app/v1beta1
kind: MetricTemplate
metadata:
  name: queue
spec:
  provider: {type: prometheus, address: "http://prometheus.monitoring:9090"}
  query: max(queue_length{namespace="{{ namespace }}", pod=~"{{ target }}-[a-z0-9]+-[a-z0-9]+"})
