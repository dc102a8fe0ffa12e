# Prometheus rules for one fleet. Scrape every replica of the manager. The thresholds are starting points.
groups:
  - name: fleetq
    rules:
      - alert: FleetqNoLeader
        expr: absent(fleetq_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No manager leads, or none is scraped, so no job starts or moves."
          mend: "Look at the pods and the log of the Deployment fleetq-manager, and check that Prometheus scrapes every replica."
      - alert: FleetqNoStandby
        expr: count(fleetq_leader) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Only one manager runs, so its loss would refuse new jobs."
          mend: "Look at the pods of the Deployment fleetq-manager. Drop this rule if you run one replica on purpose."
      - alert: FleetqWorkerInactive
        expr: max by (cluster, reason) (fleetq_cluster_status{reason!="Active"}) == 1
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.cluster }} takes no jobs: {{ $labels.reason }}."
          mend: "Run kubectl fleetq doctor, which names the cause and its mend."
      - alert: FleetqWorkerLost
        expr: max by (cluster) (fleetq_cluster_lost) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Worker {{ $labels.cluster }} is lost, and its jobs move where they may."
          mend: "Restore the way from the manager to its API server. The runbook is in docs/failover.md."
      - alert: FleetqWorkerHeld
        expr: max by (cluster) (fleetq_cluster_held) == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Worker {{ $labels.cluster }} has been cordoned for a day."
          mend: "If its maintenance is over, run kubectl fleetq uncordon {{ $labels.cluster }}."
      - alert: FleetqQueueInactive
        expr: max by (cluster_queue) (kueue_cluster_queue_status{status="pending"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "ClusterQueue {{ $labels.cluster_queue }} admits nothing."
          mend: "Its Active condition says what is missing or stopped: kubectl describe clusterqueue {{ $labels.cluster_queue }}."
      - alert: FleetqJobWaitsLong
        expr: max by (cluster_queue) (fleetq_oldest_pending_seconds) > 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A job in {{ $labels.cluster_queue }} has waited for over a day."
          mend: "Find it with kubectl fleetq jobs -A, and run kubectl fleetq explain on it."
      - alert: FleetqSlowReclaim
        expr: histogram_quantile(0.9, sum by (cluster_queue, le) (rate(fleetq_reclaim_latency_seconds_bucket[1h]))) > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster_queue }} waits over 15 minutes for quota that it lent."
          mend: "Lower checkpointWait or maxTerminationGrace in the borrowers' QueuePolicies, or set a lendingLimit."
      - alert: FleetqWorkLost
        expr: sum by (cluster_queue) (increase(fleetq_lost_gpu_seconds_total[6h])) / 3600 > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Jobs in {{ $labels.cluster_queue }} lost over 100 GPU-hours in six hours."
          mend: "Have its jobs save checkpoints, and set checkpointWait and victimOrder LeastLostWork in the QueuePolicies."
      - alert: FleetqLeaseEndsUnderHeroes
        expr: |
          max by (lease) (
            (fleetq_quota_lease_end_timestamp_seconds - time() < 3600)
            and fleetq_quota_lease_active == 1
            and fleetq_quota_lease_heroes > 0
          )
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "QuotaLease {{ $labels.lease }} ends within an hour, and donors may then evict its heroes."
          mend: "Move its spec.notAfter, or have the heroes save their state."
