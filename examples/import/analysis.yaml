apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: errors
spec:
  args:
    - name: hash
    - {name: most, value: "0.01"}
  metrics:
    - name: errors
      interval: 1m
      successCondition: result[0] <= {{args.most}}
      provider:
        prometheus:
          address: http://prometheus.monitoring:9090
          query: |
            (sum(rate(http_requests_total{rollouts_pod_template_hash="{{args.hash}}", code=~"5.."}[2m])) or vector(0))
            / sum(rate(http_requests_total{rollouts_pod_template_hash="{{args.hash}}"}[2m]))
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: smoke
spec:
  metrics:
    - name: smoke
      provider:
        job:
          spec:
            activeDeadlineSeconds: 300
            template:
              spec:
                restartPolicy: Never
                containers:
                  - name: smoke
                    image: registry.example.com/web-tests:1
                    args: [--target, "http://web-next"]
