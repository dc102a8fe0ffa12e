# Every option of the chart fleetq-worker, but for denyNamespaces, which excludes allowNamespaces.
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
allowKinds: [batch/job, pod, trainer.kubeflow.org/trainjob]
allowNamespaces: [research, product]
createNamespaces: true
checkSecrets: true
prometheusUrl: http://prometheus.monitoring:9090
