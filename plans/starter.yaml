# A routegate plan. Fill in the two marked values, then run: routegate validate
version: 1
name: lifecycle-ids

# With no url, the address comes from --redis, REDIS_CLUSTER_URL or REDIS_URL.
# redis:
#   url: rediss://cache.internal:6379
#   password_env: REDIS_PASSWORD

# The scripts that ship with routegate. If your publishers run their own, pin
# those with file or go_source in place of builtin.
scripts:
  - contract: owner-delete
    builtin: true
    sha1: <owner-delete>
  - contract: legacy-delete
    builtin: true
    sha1: <legacy-delete>

publishers:
  min_version: FILL_IN             # the first version that has the fix
  probe: {type: grpc, port: 5008}  # or http, or heartbeat
  inventory:                       # also: file, command, kubernetes, nomad
    - static: [FILL_IN]            # every publisher, draining ones too
  # Where an owner that only a route record names may be probed:
  # owner_networks: [10.0.0.0/8]
