# Example Prometheus rules. They assume a scrape job named checkgate, with each gateway as a target.
groups:
  - name: checkgate
    rules:
      - alert: CheckgateDown
        expr: up{job="checkgate"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the scraper's token."

      - alert: CheckgateLostWrites
        expr: increase(checkgate_losses_total[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: Acknowledged writes may be lost after a double failure. The log of {{ $labels.instance }} says more.

      - alert: CheckgateBlocked
        expr: checkgate_blocked == 1
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: A switch of mode cannot finish, and requests are refused. `checkgate status` says what to do.

      - alert: CheckgateDatabaseDown
        expr: checkgate_store_up{store="sql"} == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: SQL is away. Nothing syncs, and cold threads, searches and write-through get 503.

      - alert: CheckgateBacklogNearlyFull
        # Half of the default --backlog-bytes.
        expr: checkgate_backlog_bytes > 128 * 1024 * 1024
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} will refuse writes once its backlog is full."

      - alert: CheckgateSyncIsLate
        # Keep this above the longest flush_ms of your policies.
        expr: checkgate_backlog_age_seconds > 60
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Writes on {{ $labels.instance }} have waited over a minute for SQL.

      - alert: CheckgateServesWithoutRedis
        expr: checkgate_mode{mode="hot"} == 0 and on (instance) checkgate_store_up{store="redis"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A Redis is configured but not in use, so SQL takes the whole load.

      - alert: CheckgateModeFlaps
        expr: changes(checkgate_epoch[15m]) > 4
        labels: { severity: warning }
        annotations:
          summary: The gateways keep leaving Redis. The log line "leaving Redis" has the cause.

      - alert: CheckgateDeadLetters
        expr: max(checkgate_dead_letters) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: SQL refuses some threads. They stay readable, and the dead-letters route says why.

      - alert: CheckgateRequestsFail
        expr: sum by (code) (rate(checkgate_failures_total{code=~"internal|unavailable|backlog_full|overloaded"}[5m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Requests keep failing as {{ $labels.code }}.

      - alert: CheckgateIsSlow
        expr: >-
          histogram_quantile(0.99, sum by (le, operation)
          (rate(checkgate_request_seconds_bucket{operation=~"run_batch|post_checkpoint|get_latest_checkpoint"}[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One in a hundred {{ $labels.operation }} requests takes over half a second.

      - alert: CheckgatePolicyFails
        expr: sum by (policy, cause) (rate(checkgate_policy_failures_total[5m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The policy {{ $labels.policy }} fails ({{ $labels.cause }}), so its writes go write-through.
