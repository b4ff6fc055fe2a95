# The least that a plan needs. Redis comes from --redis or REDIS_URL.
# catalog_redis.go is from the E2B release that you deploy, and routegate validate prints its sha1.
version: 1
scripts:
  - contract: lifecycle-delete
    go_source: {file: catalog_redis.go, name: deleteIfSameOwner}
    sha1: FILL_IN
publishers:
  min_version: FILL_IN
  probe: {type: grpc, port: 5008}
  inventory:
    - static: [127.0.0.1]
