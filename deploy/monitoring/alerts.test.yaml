# promtool test rules deploy/monitoring/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'fleetq_leader{instance="a"}', values: 1+0x4 0+0x10}
      - {series: 'fleetq_leader{instance="b"}', values: 0+0x15}
    alert_rule_test:
      - {alertname: FleetqNoLeader, eval_time: 6m, exp_alerts: []}
      - alertname: FleetqNoLeader
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No manager leads, or none is scraped, so no job starts or moves."
              mend: "Look at the pods and the log of the Deployment fleetq-manager, and check that Prometheus scrapes every replica."
  - interval: 1m
    input_series:
      - {series: 'fleetq_leader{instance="a"}', values: 1+0x60}
      - {series: 'fleetq_leader{instance="b"}', values: 0+0x9 stale}
    alert_rule_test:
      - {alertname: FleetqNoStandby, eval_time: 35m, exp_alerts: []}
      - alertname: FleetqNoStandby
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Only one manager runs, so its loss would refuse new jobs."
              mend: "Look at the pods of the Deployment fleetq-manager. Drop this rule if you run one replica on purpose."
  - interval: 1m
    input_series:
      - {series: 'fleetq_cluster_status{cluster="west",reason="ShimSilent"}', values: 1+0x10}
      - {series: 'fleetq_cluster_status{cluster="east",reason="Active"}', values: 1+0x10}
    alert_rule_test:
      - {alertname: FleetqWorkerInactive, eval_time: 2m, exp_alerts: []}
      - alertname: FleetqWorkerInactive
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: west, reason: ShimSilent}
            exp_annotations:
              summary: "Worker west takes no jobs: ShimSilent."
              mend: "Run kubectl fleetq doctor, which names the cause and its mend."
  - interval: 1m
    input_series:
      - {series: 'fleetq_cluster_lost{cluster="west"}', values: 0+0x4 1+0x5}
    alert_rule_test:
      - {alertname: FleetqWorkerLost, eval_time: 4m, exp_alerts: []}
      - alertname: FleetqWorkerLost
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: west}
            exp_annotations:
              summary: "Worker west is lost, and its jobs move where they may."
              mend: "Restore the way from the manager to its API server. The runbook is in docs/failover.md."
  - interval: 1m
    input_series:
      - {series: 'fleetq_cluster_held{cluster="west"}', values: 1+0x1500}
    alert_rule_test:
      - {alertname: FleetqWorkerHeld, eval_time: 23h, exp_alerts: []}
      - alertname: FleetqWorkerHeld
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: info, cluster: west}
            exp_annotations:
              summary: "Worker west has been cordoned for a day."
              mend: "If its maintenance is over, run kubectl fleetq uncordon west."
  - interval: 1m
    input_series:
      - {series: 'kueue_cluster_queue_status{cluster_queue="a",status="pending"}', values: 1+0x20}
      - {series: 'kueue_cluster_queue_status{cluster_queue="b",status="pending"}', values: 0+0x20}
      - {series: 'kueue_cluster_queue_status{cluster_queue="b",status="active"}', values: 1+0x20}
    alert_rule_test:
      - {alertname: FleetqQueueInactive, eval_time: 10m, exp_alerts: []}
      - alertname: FleetqQueueInactive
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, cluster_queue: a}
            exp_annotations:
              summary: "ClusterQueue a admits nothing."
              mend: "Its Active condition says what is missing or stopped: kubectl describe clusterqueue a."
  - interval: 1m
    input_series:
      - {series: 'fleetq_oldest_pending_seconds{cluster_queue="a"}', values: 86000+60x30}
    alert_rule_test:
      - {alertname: FleetqJobWaitsLong, eval_time: 10m, exp_alerts: []}
      - alertname: FleetqJobWaitsLong
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, cluster_queue: a}
            exp_annotations:
              summary: "A job in a has waited for over a day."
              mend: "Find it with kubectl fleetq jobs -A, and run kubectl fleetq explain on it."
  - interval: 1m
    input_series:
      - {series: 'fleetq_reclaim_latency_seconds_bucket{cluster_queue="a",le="600"}', values: 0+0x30}
      - {series: 'fleetq_reclaim_latency_seconds_bucket{cluster_queue="a",le="1800"}', values: 0+1x30}
      - {series: 'fleetq_reclaim_latency_seconds_bucket{cluster_queue="a",le="+Inf"}', values: 0+1x30}
      - {series: 'fleetq_reclaim_latency_seconds_bucket{cluster_queue="b",le="600"}', values: 0+1x30}
      - {series: 'fleetq_reclaim_latency_seconds_bucket{cluster_queue="b",le="1800"}', values: 0+1x30}
      - {series: 'fleetq_reclaim_latency_seconds_bucket{cluster_queue="b",le="+Inf"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: FleetqSlowReclaim, eval_time: 10m, exp_alerts: []}
      - alertname: FleetqSlowReclaim
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, cluster_queue: a}
            exp_annotations:
              summary: "a waits over 15 minutes for quota that it lent."
              mend: "Lower checkpointWait or maxTerminationGrace in the borrowers' QueuePolicies, or set a lendingLimit."
  - interval: 1m
    input_series:
      - {series: 'fleetq_lost_gpu_seconds_total{cluster_queue="a",reason="Preempted"}', values: 0+12000x60}
    alert_rule_test:
      - {alertname: FleetqWorkLost, eval_time: 25m, exp_alerts: []}
      - alertname: FleetqWorkLost
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, cluster_queue: a}
            exp_annotations:
              summary: "Jobs in a lost over 100 GPU-hours in six hours."
              mend: "Have its jobs save checkpoints, and set checkpointWait and victimOrder LeastLostWork in the QueuePolicies."
  - interval: 1m
    input_series:
      - {series: 'fleetq_quota_lease_end_timestamp_seconds{lease="launch"}', values: 4200+0x30}
      - {series: 'fleetq_quota_lease_active{lease="launch"}', values: 1+0x30}
      - {series: 'fleetq_quota_lease_heroes{lease="launch"}', values: 1+0x30}
      - {series: 'fleetq_quota_lease_end_timestamp_seconds{lease="unused"}', values: 4200+0x30}
      - {series: 'fleetq_quota_lease_active{lease="unused"}', values: 1+0x30}
      - {series: 'fleetq_quota_lease_heroes{lease="unused"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: FleetqLeaseEndsUnderHeroes, eval_time: 5m, exp_alerts: []}
      - alertname: FleetqLeaseEndsUnderHeroes
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, lease: launch}
            exp_annotations:
              summary: "QuotaLease launch ends within an hour, and donors may then evict its heroes."
              mend: "Move its spec.notAfter, or have the heroes save their state."
