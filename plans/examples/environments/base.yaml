# What every environment shares. The other plans in this folder extend it:
#   routegate validate staging.yaml production-eu.yaml production-us.yaml
#
# Copy packages/shared/pkg/sandbox-catalog/catalog_redis.go from the E2B release that
# you deploy to this folder, and fill in the marked values. routegate validate
# prints the sha1 of each script that lacks one.
version: 1
name: lifecycle-ids

# Each pipeline job sets REDIS_CLUSTER_URL and REDIS_PASSWORD for its own environment,
# and REDIS_TLS_CA_BASE64 if a private authority signed the certificates.
redis:
  tls: true

scripts:
  - contract: lifecycle-delete
    go_source: {file: catalog_redis.go, name: deleteIfSameOwner}
    sha1: FILL_IN

publishers:
  min_version: FILL_IN # the first release that has the fix
  at_least: 3
  stable_for: 1m
  probe: {type: grpc, port: 5008}
