# docs/operations.md says what to do about each alert.
#
# A task is reported both by its site's process and by the controller, so each rule takes the max of those.
# To watch several deployments, give each one's targets a label "deployment".
groups:
  - name: insitu
    rules:
      - alert: InsituTaskStopped
        expr: max by (deployment, site, version, task) (insitu_task_stopped) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}/{{ $labels.task }} has stopped; insitu status gives the cause"

      # A stop outlives versions, so the alert has no label for those.
      - alert: InsituRuleStopped
        expr: max by (deployment, site, rules) (insitu_rule_stopped) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rules }} has stopped at {{ $labels.site }}; insitu status gives the cause"

      - alert: InsituTaskNotRunning
        expr: max by (deployment, site, version, task) (insitu_task_running + insitu_task_stopped) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No process runs {{ $labels.site }}/{{ $labels.task }}"

      - alert: InsituAdapterFailing
        expr: max by (deployment, site, role, name) (insitu_adapter_failing) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.role }} {{ $labels.name }} at {{ $labels.site }} is failing; insitu status gives the cause"

      - alert: InsituSiteUnreachable
        expr: max by (deployment, site) (insitu_site_reachable) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The controller cannot reach the brokers of {{ $labels.site }}"

      # The next two are for clock: wall. At rest the delivery trails by 30 s, and the controller hears of it 15 s later.
      - alert: InsituDetectionsBehind
        expr: min by (deployment) (insitu_mark_lag_seconds{task="delivery"}) > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Detections are over two minutes behind; insitu status says what holds time back"

      - alert: InsituSiteBehind
        expr: min by (deployment, site) (insitu_mark_lag_seconds{task="sequencer"}) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The input of {{ $labels.site }} is over two minutes behind"

      - alert: InsituBacklogGrowing
        expr: |
          max by (deployment, site, version, task) (insitu_lag_offsets) > 10000
          and max by (deployment, site, version, task) (deriv(insitu_lag_offsets[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}/{{ $labels.task }} does not keep up with its input"

      - alert: InsituLateRecords
        expr: max by (deployment, site) (increase(insitu_late_records_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events reach {{ $labels.site }} too late to be seen by the rules"

      - alert: InsituBadRecords
        expr: |
          sum by (deployment, site) (max by (deployment, site, version, task) (increase(insitu_dead_letters_total[10m])))
          - max by (deployment, site) (increase(insitu_late_records_total[10m])) > 0.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }} rejects malformed records; insitu tail --dead shows them"

      - alert: InsituStatementFaults
        expr: max by (deployment, site, task) (increase(insitu_faults_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A statement in {{ $labels.site }}/{{ $labels.task }} has run-time faults"

      # Four fifths of the default state_limit.
      - alert: InsituStateLarge
        expr: max by (deployment, site, task) (insitu_state_items{task!="sequencer"}) > 16e6
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}/{{ $labels.task }} may soon reach state_limit"

      - alert: InsituVersionAborted
        expr: |
          max by (deployment) (insitu_versions{state="aborted"})
          > max by (deployment) (insitu_versions{state="aborted"} offset 30m)
        labels: {severity: warning}
        annotations:
          summary: "A new version did not start; insitu versions says why"

      - alert: InsituNoController
        expr: |
          group by (deployment) (insitu_build_info{command="site"})
          unless group by (deployment) (insitu_build_info{command="control"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No controller runs, so plans do not change and absent sites go unnoticed"

      - alert: InsituProcessDown
        expr: up{job=~"insitu.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
