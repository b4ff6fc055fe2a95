# promtool test rules alerts_test.yml
# Each promql_expr_test states every alert that fires. A series has one value for each minute.
rule_files: [alerts.yml]
tests:
  - name: a healthy fleet raises nothing
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_verdict{job="rg",instance="a",command="watch",plan="p",environment="eu",verdict="fail"}', values: 0x90}
      - {series: 'routegate_gate_enabled{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 1x90}
      - {series: 'routegate_gate_epoch{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 1x90}
      - {series: 'routegate_gate_promise_broken{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x90}
      - {series: 'routegate_fence_missing_nodes{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x90}
      - {series: 'routegate_fence_refused_hosts{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x90}
      - {series: 'routegate_orphaned_records{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 9x90}
      - {series: 'routegate_orphaned_records_without_expiry{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x90}
      - {series: 'routegate_missing_routes{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x90}
    promql_expr_test:
      - expr: &firing group by (alertname, severity, environment, instance) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: []

  - name: a broken promise pages, for its own environment only
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="b",command="watch",plan="p",environment="us"}', values: 0+60x90}
      - {series: 'routegate_verdict{job="rg",instance="a",command="watch",plan="p",environment="eu",verdict="fail"}', values: 0x4 1x85}
      - {series: 'routegate_gate_promise_broken{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x4 1x85}
      - {series: 'routegate_gate_promise_broken{job="rg",instance="b",command="watch",plan="p",environment="us"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="RoutegateGuaranteeBroken",severity="page",environment="eu",instance="a"}', value: 1}]
      - expr: *firing
        eval_time: 60m
        exp_samples: [{labels: '{alertname="RoutegateGuaranteeBroken",severity="page",environment="eu",instance="a"}', value: 1}]

  - name: an alert names its own fleet's blocking hosts, and goes on firing when they change
    interval: 1m
    input_series:
      - {series: 'routegate_gate_promise_broken{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 1x90}
      - {series: 'routegate_blocking_publisher{job="rg",instance="a",command="watch",plan="p",environment="eu",publisher="127.0.1.1:5008",state="outdated"}', values: 1x9 stale}
      - {series: 'routegate_blocking_publisher{job="rg",instance="a",command="watch",plan="p",environment="eu",publisher="127.0.1.2:5008",state="outdated"}', values: _x10 1x80}
      - {series: 'routegate_blocking_publisher{job="rg",instance="a",command="watch",plan="p",environment="eu",publisher="127.0.1.3:5008",state="unknown"}', values: _x10 1x80}
      - {series: 'routegate_blocking_publisher{job="rg",instance="b",command="watch",plan="p",environment="us",publisher="127.0.2.1:5008",state="unknown"}', values: 1x90}
    alert_rule_test:
      - alertname: RoutegateGuaranteeBroken
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: page, job: rg, instance: a, command: watch, plan: p, environment: eu}
            exp_annotations:
              summary: The gate is open, and the fleet is not what it requires. Run routegate preflight.
              runbook_url: docs/on-call.md#routegateguaranteebroken
              hosts: "127.0.1.2:5008 is outdated. 127.0.1.3:5008 is unknown. "

  - name: routes that stay missing are noticed, and a brief gap is not
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_missing_routes{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0 1 1 0x16 3x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 26m
        exp_samples: [{labels: '{alertname="RoutegateRoutesMissing",severity="ticket",environment="eu",instance="a"}', value: 1}]

  - name: a plan needs no environment
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p"}', values: 0+60x90}
      - {series: 'routegate_gate_promise_broken{job="rg",instance="a",command="watch",plan="p"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="RoutegateGuaranteeBroken",severity="page",instance="a"}', value: 1}]

  - name: a plan that is ahead of the fleet does not page
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_verdict{job="rg",instance="a",command="watch",plan="p",environment="eu",verdict="fail"}', values: 1x90}
      - {series: 'routegate_gate_enabled{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 1x90}
      - {series: 'routegate_gate_promise_broken{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 40m
        exp_samples: [{labels: '{alertname="RoutegateCheckFails",severity="ticket",environment="eu",instance="a"}', value: 1}]

  - name: a failing verdict with a lost gate pages
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_verdict{job="rg",instance="a",command="watch",plan="p",environment="eu",verdict="fail"}', values: 1x90}
      - {series: 'routegate_gate_enabled{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x90}
      - {series: 'routegate_gate_epoch{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x90}
      - {series: 'routegate_findings{job="rg",instance="a",command="watch",plan="p",environment="eu",level="fail",code="gate-vanished"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: [{labels: '{alertname="RoutegateGateVanished",severity="page",environment="eu"}', value: 1}]

  - name: a gate that was lost while its watcher was replaced pages until it is stored again
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x10 stale}
      - {series: 'routegate_gate_epoch{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 3x10 stale}
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="b",command="watch",plan="p",environment="eu"}', values: _x12 720+60x78}
      - {series: 'routegate_gate_epoch{job="rg",instance="b",command="watch",plan="p",environment="eu"}', values: _x12 0x9 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 13m
        exp_samples: [{labels: '{alertname="RoutegateGateVanished",severity="page",environment="eu"}', value: 1}]
      - expr: *firing
        eval_time: 40m
        exp_samples: []

  - name: a gate that was never opened is not lost
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_gate_epoch{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x90}
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="b",command="watch",plan="p",environment="us"}', values: 0+60x90}
      - {series: 'routegate_gate_epoch{job="rg",instance="b",command="watch",plan="p",environment="us"}', values: 3x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples: []

  - name: a failing verdict is noticed when the gate cannot be read
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_verdict{job="rg",instance="a",command="watch",plan="p",environment="eu",verdict="fail"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples: [{labels: '{alertname="RoutegateCheckFails",severity="ticket",environment="eu",instance="a"}', value: 1}]

  - name: a lasting unknown verdict is noticed
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_verdict{job="rg",instance="a",command="watch",plan="p",environment="eu",verdict="unknown"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="RoutegateCannotCheck",severity="ticket",environment="eu",instance="a"}', value: 1}]

  - name: a missing fence counts only under an open gate
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_fence_missing_nodes{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 2x90}
      - {series: 'routegate_gate_enabled{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x29 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: []
      - expr: *firing
        eval_time: 50m
        exp_samples: [{labels: '{alertname="RoutegateFenceMissing",severity="ticket",environment="eu",instance="a"}', value: 1}]

  - name: one refusal is noticed, and clears
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_fence_refused_hosts{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0x4 1 1 0x80}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="RoutegateFenceRefusing",severity="ticket",environment="eu",instance="a"}', value: 1}]
      - expr: *firing
        eval_time: 40m
        exp_samples: []

  - name: orphans that never expire are noticed
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_orphaned_records_without_expiry{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 4x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 70m
        exp_samples: [{labels: '{alertname="RoutegateOrphansNeverExpire",severity="ticket",environment="eu",instance="a"}', value: 1}]

  - name: one stuck watcher among several is noticed
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="b",command="watch",plan="p",environment="eu"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: [{labels: '{alertname="RoutegateWatchStopped",severity="ticket",environment="eu",instance="b"}', value: 1}]

  - name: one dead watcher among several is noticed, and other dead targets are not
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'up{job="rg",instance="a"}', values: 1x90}
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="b",command="watch",plan="p",environment="eu"}', values: 0+60x10 stale}
      - {series: 'up{job="rg",instance="b"}', values: 1x10 0x80}
      - {series: 'up{job="rg",instance="other"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="RoutegateWatchStopped",severity="ticket",instance="b"}', value: 1}]

  - name: a watcher that service discovery dropped is noticed
    interval: 1m
    input_series:
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="a",command="watch",plan="p",environment="eu"}', values: 0+60x90}
      - {series: 'routegate_last_run_timestamp_seconds{job="rg",instance="b",command="watch",plan="p",environment="us"}', values: 0+60x10 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: [{labels: '{alertname="RoutegateWatchMissing",severity="ticket",environment="us"}', value: 1}]

  - name: a watcher that never ran is noticed
    interval: 1m
    input_series:
      - {series: 'up{job="rg",instance="other"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="RoutegateWatchMissing",severity="ticket"}', value: 1}]
