# Unmodified E2B orchestrators on Kubernetes. They read no gate, so let the exit
# code hold the pipeline: routegate apply && next-step
#
# Copy packages/shared/pkg/sandbox-catalog/catalog_redis.go from the release that
# you deploy to this folder, and fill in the marked values. routegate validate
# prints the sha1 of each script that lacks one.
version: 1
name: e2b-lifecycle-ids

# Redis comes from the variables that the orchestrators use: REDIS_CLUSTER_URL or
# REDIS_URL, REDIS_PASSWORD, REDIS_TLS_ENABLED and REDIS_TLS_CA_BASE64.

scripts:
  - contract: lifecycle-delete
    go_source: {file: catalog_redis.go, name: deleteIfSameOwner}
    sha1: FILL_IN
  # If your release's deleteIfSameOwner takes three IDs, pin this pair in its place.
  # routegate init --from-go catalog_redis.go works out which you have.
  # - contract: owner-delete
  #   go_source: {file: catalog_redis.go, name: deleteIfSameOwner}
  # - contract: legacy-delete
  #   go_source: {file: catalog_redis.go, name: deleteIfSameExecution}

publishers:
  # The first release that has the fix. Builds that all report 0.2.0, and those
  # with a timestamp for a patch number, need commits: [...] as well.
  min_version: FILL_IN
  stable_for: 1m
  probe: {type: grpc, port: 5008}
  inventory:
    # Pods that are terminating or not ready are listed too.
    - kubernetes:
        namespace: e2b
        selector: app.kubernetes.io/name=orchestrator
  # Your nodes' network. Without it, an owner that only a record names is unknown.
  # owner_networks: [10.0.0.0/8]

# To make Redis refuse the old delete script once the gate is open, name the users
# that the orchestrators log in as. Keep routegate watch --repin running beside it.
# fence:
#   users: [default]
