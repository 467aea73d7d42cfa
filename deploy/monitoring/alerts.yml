# Prometheus alert rules for trimtab. docs/alerting.md says how to install them.
# Every instance gives the same figures, so the rules take their maximum and never their sum.
groups:
  - name: trimtab-service
    rules:
      - alert: TrimtabDown
        expr: |
          max without (instance) (up{job=~"trimtab.*"}) == 0
          or (absent(trimtab_database_up) unless on () up{job=~"trimtab.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No instance of trimtab answers Prometheus."
          description: "Nothing is known about the cloud. Check the service and its log."

      - alert: TrimtabDatabaseDown
        expr: trimtab_database_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach trimtab's database."
          description: "This instance runs no audit and no plan. Check the database."

      - alert: TrimtabNoEngine
        expr: max without (instance) (trimtab_engines) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No engine of trimtab is running."
          description: "No audit or plan runs. Check the log of `trimtab serve`."

      - alert: TrimtabCloudUnreachable
        expr: max without (instance) (trimtab_cloud_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "trimtab cannot read the cloud."
          description: "The state of the hosts is unknown. The dashboard and the service's log say which API fails."

      - alert: TrimtabCloudStateUnknown
        expr: |
          max without (instance) (trimtab_engines) > 0
          unless max without (instance) (trimtab_cloud_up) == 0
          unless max without (instance) (trimtab_hosts)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "trimtab has no recent figures for the cloud."
          description: "Reading the cloud or its load has not ended. Check the service's log."

      - alert: TrimtabMetricsSourceDown
        expr: max without (instance) (trimtab_metrics_source_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "trimtab cannot read the guests' load."
          description: "Hot hosts go unnoticed. Check Gnocchi, Prometheus or Aetos."

      - alert: TrimtabAuditFailing
        expr: max without (instance) (trimtab_audits_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Continuous audits fail: {{ $value }}."
          description: "Run `openstack optimize audit list --detail`, and read each status message."

      - alert: TrimtabEveryAuditRunFails
        expr: |
          max without (instance) (increase(trimtab_audit_runs_total{result="failed"}[1h])) >= 3
          and ignoring (result)
          max without (instance) (increase(trimtab_audit_runs_total{result="succeeded"}[1h])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Every run of an audit has failed for an hour."
          description: "trimtab makes no plan. The audits' status messages say why."

      - alert: TrimtabAuditOverdue
        expr: time() - max without (instance) (trimtab_audit_next_run_timestamp_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The audit {{ $labels.audit }} is over an hour late."
          description: "Its run has not ended, or has not begun. Check the log and `[engine] parallel_audits`."

      - alert: TrimtabAutomationPaused
        expr: max without (instance) (trimtab_automation_paused) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "Automation has been paused for a day."
          description: "`trimtab history --events` says who paused it. It also pauses itself while many hosts are down."

      - alert: TrimtabNotificationsDelayed
        expr: max without (instance) (trimtab_notification_delay_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.receiver }} does not take trimtab's notifications."
          description: "They are dropped after a day. The service's log has the cause."

  - name: trimtab-cloud
    rules:
      - alert: TrimtabGuestsOnDownHosts
        expr: max without (instance) (trimtab_guests_on_down_hosts) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Guests on hosts that are down: {{ $value }}."
          description: "Bring the hosts back, or power them off and run `trimtab evacuate`."

      - alert: TrimtabHostsDown
        expr: max without (instance) (trimtab_hosts_down) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Compute hosts that are down: {{ $value }}."
          description: "`openstack compute service list` names them."

      - alert: TrimtabHostsHot
        expr: max without (instance) (trimtab_hosts_hot) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Hosts over their load threshold: {{ $value }}."
          description: "Balancing has not relieved them. The dashboard names them, and the newest plan says why."

      - alert: TrimtabFailoverLost
        expr: max without (instance) (trimtab_hosts_exposed) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Hosts whose guests could not all restart elsewhere: {{ $value }}."
          description: "`trimtab check --failover` names them, and says why."

      - alert: TrimtabHostsLeftDisabled
        expr: max without (instance) (trimtab_hosts_disabled - trimtab_hosts_freed) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "Hosts have been disabled for a day: {{ $value }}."
          description: "If their maintenance is over, enable them."

      - alert: TrimtabGuestsUnmeasured
        expr: |
          max without (instance) (trimtab_guests_unmeasured / trimtab_guests) > 0.1
          and max without (instance) (trimtab_metrics_source_up) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The load of {{ $value | humanizePercentage }} of the guests is unknown."
          description: "Their hosts may be hotter than they seem. Check the telemetry agents."

      - alert: TrimtabUnresolved
        expr: |
          max without (instance) (trimtab_guests_unresolved) > 0
          or max without (instance) (trimtab_hosts_unresolved) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "The continuous audits cannot resolve some guests or hosts."
          description: "Their newest plans say why, and what would help."

      - alert: TrimtabMovesFailing
        expr: |
          sum without (result) (
            max without (instance) (increase(trimtab_moves_total{result=~"failed|unknown"}[1h]))
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "A move failed in the last hour, or its end is unknown."
          description: "`trimtab history --since 2h` names the guest and the cause."

      - alert: TrimtabMoveStuck
        expr: max without (instance) (trimtab_longest_running_move_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A move has been under way for over an hour."
          description: "`trimtab history` names the guest. Ask Nova how far its migration is."
