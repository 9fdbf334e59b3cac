# canary-step import -f rollout.yaml -f analysis.yaml
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
  namespace: shop
spec:
  replicas: 5
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example.com/web:1
  strategy:
    canary:
      stableService: web
      canaryService: web-next
      trafficRouting:
        managedRoutes: [{name: testers}]
        istio:
          virtualService: {name: web}
      analysis:
        startingStep: 4
        templates: [{templateName: errors}]
        args:
          - name: hash
            valueFrom: {podTemplateHashValue: Latest}
      steps:
        - setCanaryScale: {replicas: 1}
        - setHeaderRoute:
            name: testers
            match: [{headerName: x-canary, headerValue: {exact: "yes"}}]
        - analysis:
            templates: [{templateName: smoke}]
        - pause: {}
        - setCanaryScale: {matchTrafficWeight: true}
        - setWeight: 20
        - pause: {duration: 10m}
        - setHeaderRoute: {name: testers}
        - setWeight: 50
        - pause: {duration: 600}
