# Publishers built on the catalog package: they send heartbeats and follow the gate.
version: 1
name: catalog-fleet

redis:
  url: 127.0.0.1:6379

scripts:
  - {contract: owner-delete, builtin: true, sha1: 25cf586a62f5f28a96160d2061017fd95fe27aec}
  - {contract: legacy-delete, builtin: true, sha1: fd622d92e45daa72ea2591470c1079877649e646}

publishers:
  min_version: 2.0.0
  at_least: 3
  probe: {type: heartbeat}
  # A publisher from before heartbeats is noticed only while it owns a record.
  # List the hosts, so that an idle one blocks the gate too.
  inventory:
    - static: [127.0.0.1, 127.0.0.2, 127.0.0.3]
