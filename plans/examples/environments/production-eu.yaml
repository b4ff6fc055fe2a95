extends: base.yaml
environment: production-eu

publishers:
  inventory:
    - kubernetes: {context: production-eu, namespace: sandboxes, selector: app.kubernetes.io/name=orchestrator}
