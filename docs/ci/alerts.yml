# Prometheus rules for `routegate watch --listen`, at an --interval of a few minutes at most.
groups:
  - name: routegate
    rules:
      - alert: RoutegateGuaranteeBroken
        expr: routegate_verdict{command="watch",verdict="fail"} == 1 and ignoring(verdict) routegate_gate_enabled == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The gate is open and a check fails. Run routegate preflight.
      - alert: RoutegateGateVanished
        expr: routegate_findings{command="watch",code="gate-vanished"} > 0
        labels: {severity: page}
        annotations:
          summary: Redis has lost the gate. Run routegate apply or routegate rollback again.
      - alert: RoutegateCannotCheck
        expr: routegate_verdict{command="watch",verdict="unknown"} == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: A node or a publisher cannot be checked. Run routegate preflight.
      - alert: RoutegateWatchStopped
        expr: >-
          time() - routegate_last_run_timestamp_seconds{command="watch"} > 900
          or absent(routegate_last_run_timestamp_seconds{command="watch"})
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: routegate watch has not finished a round for 15 minutes, or is not running.
