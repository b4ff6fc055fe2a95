# Every key that first-release.yaml lacks.
extends: first-release.yaml
environment: production-eu
fence: {users: [default, Orchestrator]}
records: {max_orphaned: 5}
publishers:
  find_by_connection: true
  lifecycle_writes: on_upgrade
  probe:
    tls: {spiffe_id: "spiffe://example.org/ns/e2b/Orchestrator"}
