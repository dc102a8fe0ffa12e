# Every option of the chart fleetq-manager.
replicas: 3
image: {repository: example.com/fleetq, tag: "1.2", pullPolicy: Always, pullSecrets: [registry]}
log: {format: text, level: "info,fleetq_client=debug"}
externalKinds: [Trial.v1.lab.fleetq.dev, Study.v1alpha1.example.com, Batch.v1.example.com]
resources: {limits: {memory: 2Gi}}
runAsUser: 1000650000
priorityClassName: system-cluster-critical
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {team: platform}}}
podAnnotations: {example.com/note: "a: b"}
podLabels: {team: platform}
extraEnv: [{name: NO_COLOR, value: "1"}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /tmp}]
config:
  multiKueue: {workerLostTimeout: 1m}
  internalCertManagement: {webhookServiceName: hooks, webhookSecretName: hooks}
webhookUrl: https://manager.example.com:9443
dashboardAddress: "[::]:8090"
usageRetentionDays: 30
metrics: {serviceAnnotations: {prometheus.io/scrape: "true"}, serviceLabels: {team: platform}}
queuePolicy: {spec: {backfill: true, aging: {interval: 30m, ceiling: 1000000}}}
