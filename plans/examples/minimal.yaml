# The least that a plan needs. Redis comes from --redis or REDIS_URL.
version: 1
scripts:
  - {contract: owner-delete, builtin: true, sha1: 25cf586a62f5f28a96160d2061017fd95fe27aec}
publishers:
  min_version: 0.17.0
  probe: {type: grpc, port: 5008}
  inventory:
    - static: [127.0.0.1]
