# promtool test rules deploy/monitoring/alerts_test.yml
# Each case lists all the alerts that fire, so it also shows that the others keep quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy deployment raises nothing
    interval: 1m
    input_series:
      - {series: 'insitu_build_info{command="site"}', values: 1x60}
      - {series: 'insitu_build_info{command="control"}', values: 1x60}
      - {series: 'up{job="insitu-site"}', values: 1x60}
      - {series: 'up{job="other"}', values: 0x60}
      - {series: 'insitu_task_running{site="a", version="1", task="source"}', values: 1x60}
      - {series: 'insitu_task_stopped{site="a", version="1", task="source"}', values: 0x60}
      - {series: 'insitu_site_reachable{site="a"}', values: 1x60}
      - {series: 'insitu_mark_lag_seconds{site="a", version="1", task="delivery"}', values: 52x60} # at rest, as the controller has it
      - {series: 'insitu_late_records_total{site="a"}', values: 7x60}
      - {series: 'insitu_dead_letters_total{site="a", version="0", task="sequencer"}', values: 9x60}
      - {series: 'insitu_faults_total{site="a", version="1", task="source"}', values: 3x60}
      - {series: 'insitu_versions{state="aborted"}', values: 2x60}
    promql_expr_test:
      - {eval_time: 45m, expr: &firing 'count by (alertname, site) (ALERTS{alertstate="firing"})', exp_samples: []}

  - name: a stopped task is reported once, and not as missing too
    interval: 1m
    input_series:
      - {series: 'insitu_task_stopped{job="insitu-site", site="a", version="1", task="source"}', values: 1x10}
      - {series: 'insitu_task_running{job="insitu-site", site="a", version="1", task="source"}', values: 0x10}
      - {series: 'insitu_task_stopped{job="insitu-control", site="a", version="1", task="source"}', values: 1x10}
      - {series: 'insitu_task_running{job="insitu-control", site="a", version="1", task="source"}', values: 0x10}
    promql_expr_test:
      - {eval_time: 0m, expr: *firing, exp_samples: []}
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituTaskStopped", site="a"}', value: 1}

  - name: a stopped rule is reported once, through a cutover, until it is resumed
    interval: 1m
    input_series:
      - {series: 'insitu_rule_stopped{job="insitu-site", site="a", version="1", task="rules1", rules="Unpaid"}', values: 1x4 stale}
      - {series: 'insitu_rule_stopped{job="insitu-site", site="a", version="2", task="rules1", rules="Unpaid"}', values: _x5 1x3 stale}
      - {series: 'insitu_rule_stopped{job="insitu-control", site="a", version="2", task="rules1", rules="Unpaid"}', values: _x5 1x3 stale}
    promql_expr_test:
      - {eval_time: 0m, expr: *firing, exp_samples: []}
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituRuleStopped", site="a"}', value: 1}
      - {eval_time: 10m, expr: *firing, exp_samples: []}

  - name: a restart is no alarm, and an absence is
    interval: 1m
    input_series:
      - {series: 'insitu_task_running{site="a", version="1", task="source"}', values: 1 0 0 1x10}
      - {series: 'insitu_task_stopped{site="a", version="1", task="source"}', values: 0x13}
      - {series: 'insitu_task_running{site="b", version="1", task="source"}', values: 1 0x12}
      - {series: 'insitu_task_stopped{site="b", version="1", task="source"}', values: 0x13}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituTaskNotRunning", site="b"}', value: 1}

  - name: a webhook's hiccup is no alarm, and an output that stays refused is
    interval: 1m
    input_series:
      - {series: 'insitu_adapter_failing{site="a", role="consumer", name="pager"}', values: 0 1 0 1 0}
      - {series: 'insitu_adapter_failing{site="b", role="output", name="alerts"}', values: 0 1x4}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing, exp_samples: []}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituAdapterFailing", site="b"}', value: 1}

  - name: brokers out of reach
    interval: 1m
    input_series:
      - {series: 'insitu_site_reachable{site="a"}', values: 1 0x5}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing, exp_samples: []}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituSiteUnreachable", site="a"}', value: 1}

  - name: one site holds time back
    interval: 1m
    input_series:
      - {series: 'insitu_mark_lag_seconds{site="a", version="1", task="delivery"}', values: 4+60x10}
      - {series: 'insitu_mark_lag_seconds{site="a", version="0", task="sequencer"}', values: 2x10}
      - {series: 'insitu_mark_lag_seconds{site="b", version="0", task="sequencer"}', values: 2+60x10}
    promql_expr_test:
      - {eval_time: 6m, expr: *firing, exp_samples: []}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituDetectionsBehind"}', value: 1}
          - {labels: '{alertname="InsituSiteBehind", site="b"}', value: 1}

  - name: a version that catches up delays nothing
    interval: 1m
    input_series:
      - {series: 'insitu_mark_lag_seconds{site="a", version="1", task="delivery"}', values: 4x10}
      - {series: 'insitu_mark_lag_seconds{site="a", version="2", task="delivery"}', values: 9000-600x10}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}

  - name: a backlog that grows, and one that shrinks
    interval: 1m
    input_series:
      - {series: 'insitu_lag_offsets{site="a", version="0", task="sequencer"}', values: 20000+1000x30}
      - {series: 'insitu_lag_offsets{site="b", version="0", task="sequencer"}', values: 90000-1000x30}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituBacklogGrowing", site="a"}', value: 1}

  - name: late records are told from malformed ones
    interval: 1m
    input_series:
      - {series: 'insitu_late_records_total{site="a"}', values: 0 0 5x20}
      - {series: 'insitu_dead_letters_total{site="a", version="0", task="sequencer"}', values: 0 0 5x20}
      - {series: 'insitu_late_records_total{site="b"}', values: 0x22}
      - {series: 'insitu_dead_letters_total{site="b", version="1", task="source"}', values: 0 0 1x20}
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: []}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituLateRecords", site="a"}', value: 1}
          - {labels: '{alertname="InsituBadRecords", site="b"}', value: 1}
      - {eval_time: 20m, expr: *firing, exp_samples: []}

  - name: faults, and state near its limit
    interval: 1m
    input_series:
      - {series: 'insitu_faults_total{site="a", version="1", task="rules"}', values: 0+1x20}
      - {series: 'insitu_state_items{site="b", version="1", task="rules"}', values: 17000000x20}
      - {series: 'insitu_state_items{site="c", version="1", task="rules"}', values: 15000000x20}
    promql_expr_test:
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituStatementFaults", site="a"}', value: 1}
          - {labels: '{alertname="InsituStateLarge", site="b"}', value: 1}

  - name: an abort is news for half an hour
    interval: 1m
    input_series:
      - {series: 'insitu_versions{state="aborted"}', values: 0x40 1x40}
    promql_expr_test:
      - {eval_time: 40m, expr: *firing, exp_samples: []}
      - eval_time: 45m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituVersionAborted"}', value: 1}
      - {eval_time: 75m, expr: *firing, exp_samples: []}

  - name: the controller goes
    interval: 1m
    input_series:
      - {series: 'insitu_build_info{command="site"}', values: 1x20}
      - {series: 'insitu_build_info{command="control"}', values: 1 stale}
      - {series: 'up{job="insitu-control"}', values: 1 0x19}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="InsituNoController"}', value: 1}
          - {labels: '{alertname="InsituProcessDown"}', value: 1}
