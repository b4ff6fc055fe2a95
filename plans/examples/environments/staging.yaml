extends: base.yaml
environment: staging

# Staging is small, and may have no sandbox running.
records:
  allow_empty: true
publishers:
  at_least: 1
  inventory:
    - kubernetes: {context: staging, namespace: sandboxes, selector: app.kubernetes.io/name=orchestrator}
