# What every environment shares. The other plans in this folder extend it:
#   routegate validate staging.yaml production-eu.yaml production-us.yaml
version: 1
name: lifecycle-ids

# Each pipeline job sets REDIS_CLUSTER_URL and REDIS_PASSWORD for its own environment,
# and REDIS_TLS_CA_BASE64 if a private authority signed the certificates.
redis:
  tls: true

scripts:
  - {contract: owner-delete, builtin: true, sha1: 25cf586a62f5f28a96160d2061017fd95fe27aec}
  - {contract: legacy-delete, builtin: true, sha1: fd622d92e45daa72ea2591470c1079877649e646}

publishers:
  min_version: 2.0.0
  at_least: 3
  stable_for: 1m
  probe: {type: grpc, port: 5008}
