extends: base.yaml
environment: production-us

publishers:
  inventory:
    - kubernetes: {context: production-us, namespace: sandboxes, selector: app.kubernetes.io/name=orchestrator}
