# canary-step verify --workload deployment/web -f shop.yaml
prometheus: http://prometheus.monitoring:9090
margin: 1.5x+0.5%

checks:
  - name: all
    requests: http_requests_total
    errors: http_requests_total{code=~"5.."}
    latency: http_request_duration_seconds
    slowerThan: 250ms

  - name: checkout
    requests: http_requests_total{path="/checkout"}
    errors: http_requests_total{path="/checkout", code=~"5.."}
    margin: 1.2x+0.1%

  - name: memory
    query: container_memory_working_set_bytes{namespace="<<.Namespace>>", pod=~"<<.CanaryPods>>", container!=""}
    max: 5e8

  - name: health
    probeUrl: http://<<.CanaryService>>.<<.Namespace>>.svc/healthz

  # Its token comes from CANARY_STEP_WEBHOOK_HEADER.
  - name: smoke
    webhook: http://smoke-tests.ci.svc/judge
