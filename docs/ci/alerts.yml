# Prometheus rules for `routegate watch --listen`. Their cases are in alerts_test.yml.
# Watchers of different fleets must differ in job, plan name or environment.
# Put the address at which you keep the manual in front of each runbook_url.
groups:
  - name: routegate
    rules:
      # This measures the fleet against the open gate, so a plan that is ahead of the fleet does not page.
      - alert: RoutegateGuaranteeBroken
        expr: routegate_gate_promise_broken{command="watch"} == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The gate is open, and the fleet is not what it requires. Run routegate preflight.
          runbook_url: docs/on-call.md#routegateguaranteebroken
          # The hosts are no labels of the alert, so that it does not start over when they change.
          hosts: &hosts >-
            {{ range printf "routegate_blocking_publisher{job=%q,instance=%q}" $labels.job $labels.instance | query | sortByLabel "publisher" -}}
            {{ .Labels.publisher }} is {{ .Labels.state }}. {{ end }}

      # The second part covers a watcher that started after Redis lost the gate with every trace of it.
      - alert: RoutegateGateVanished
        expr: |
          group by (job, plan, environment) (
            routegate_findings{command="watch",code="gate-vanished"} > 0
            or
            (routegate_gate_epoch{command="watch"} == 0
              and on (job, plan, environment) max_over_time(routegate_gate_epoch{command="watch"}[1d]) > 0)
          )
        labels: {severity: page}
        annotations:
          summary: Redis has lost the gate. Run routegate apply or routegate rollback again.
          runbook_url: docs/on-call.md#routegategatevanished

      # Only `watch --heal` has this gauge.
      - alert: RoutegateRoutesMissing
        expr: routegate_missing_routes{command="watch"} > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Running sandboxes have no route, and cannot be healed. Run routegate audit.
          runbook_url: docs/on-call.md#routegateroutesmissing

      - alert: RoutegateCheckFails
        expr: |
          routegate_verdict{command="watch",verdict="fail"} == 1
          unless ignoring (verdict) routegate_gate_promise_broken == 1
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: The fleet does not meet the plan. Run routegate preflight.
          runbook_url: docs/on-call.md#routegatecheckfails
          hosts: *hosts

      - alert: RoutegateCannotCheck
        expr: routegate_verdict{command="watch",verdict="unknown"} == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: A node, a publisher or an edited plan cannot be checked. Read the report of routegate watch.
          runbook_url: docs/on-call.md#routegatecannotcheck
          hosts: *hosts

      # A fence that the open gate had, and a node has lost, also breaks the guarantee.
      - alert: RoutegateFenceMissing
        expr: routegate_fence_missing_nodes{command="watch"} > 0 and routegate_gate_enabled == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: The gate is open, and a Redis node lacks the fence. Run routegate apply.
          runbook_url: docs/on-call.md#routegatefencemissing

      # A refusal is reported for two minutes. The range makes one alert of many that are further apart.
      - alert: RoutegateFenceRefusing
        expr: max_over_time(routegate_fence_refused_hosts{command="watch"}[30m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: The fence has refused a host's deletes. The log of routegate watch names the host.
          runbook_url: docs/on-call.md#routegatefencerefusing

      - alert: RoutegateOrphansNeverExpire
        expr: routegate_orphaned_records_without_expiry{command="watch"} > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: Routes whose sandbox is gone will never expire. Run routegate prune.
          runbook_url: docs/on-call.md#routegateorphansneverexpire

      # One watcher is stuck, or does not answer. The others may be fine.
      - alert: RoutegateWatchStopped
        expr: |
          time() - routegate_last_run_timestamp_seconds{command="watch"} > 900
          or
          (up == 0 and on (job, instance) last_over_time(routegate_last_run_timestamp_seconds{command="watch"}[1d]))
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: This routegate watch does not answer, or has not finished a round for 15 minutes.
          runbook_url: docs/on-call.md#routegatewatchstopped

      # A watcher that service discovery has dropped leaves no `up` series. One that was replaced raises no alert.
      - alert: RoutegateWatchMissing
        expr: |
          (group by (job, plan, environment) (last_over_time(routegate_last_run_timestamp_seconds{command="watch"}[1d]))
            unless on (job, plan, environment) routegate_last_run_timestamp_seconds{command="watch"})
          or absent_over_time(routegate_last_run_timestamp_seconds{command="watch"}[1d])
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: No routegate watch is running for this plan.
          runbook_url: docs/on-call.md#routegatewatchmissing
