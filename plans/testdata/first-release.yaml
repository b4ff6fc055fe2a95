# Every key of the first release. It must load in every later one, so never edit it.
version: 1
name: lifecycle-ids
redis:
  url: rediss://127.0.0.1:26379/2
  username: routegate
  password_env: ROUTES_PASSWORD
  tls: {ca_file: ca.pem, cert_file: me.pem, key_file: /keys/me.key, server_name: Cache.Internal}
  sentinel: {master: routes, username: watcher, password_file: secrets/sentinel}
  address_map: {"Node-1.internal:6379": "127.0.0.1:7001"}
  replicas: optional
records:
  prefix: "sandbox:catalog:"
  allow_empty: true
  max_legacy: 100
  max_unverifiable: 0
scripts:
  - {contract: lifecycle-delete, file: script.lua, sha1: f13a6222d784fa80c38b23cac68aaa98ca0cebae}
publishers:
  min_version: 1.10
  commits: [0012345, 1234e56, 9F3C2AB]
  at_least: 3
  stable_for: 1m30s
  probe:
    type: http
    port: 5008
    timeout: 5s
    tls: {}
    token_env: PROBE_TOKEN
    path: /info
    version_field: build.version
    commit_field: build.commit
    instance_field: id
  inventory:
    - static: [LocalHost, "[::1]:5009"]
    - file: hosts.txt
    - command: [./list-nodes, --zone, "", 007]
      timeout: 2m
    - kubernetes: {kubeconfig: ../kube, context: prod, namespace: "*", selector: app=orchestrator, address: pod_ip}
    - nomad: {address: "http://127.0.0.1:4646", region: eu, namespace: [a, b], job_prefix: orchestrator, token_file: token}
  owner_networks: [127.1.2.3/16, 127.0.0.9, "::1"]
  waivers:
    - publisher: 127.0.0.9
      reason: >
        powered
        off
      until: 2027-02-01
