image:
  # No image is published: build deploy/Dockerfile, and push it where the cluster can pull it.
  repository: fleetq
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads, and the others stand by. With more than one there is a PodDisruptionBudget.
replicas: 2

log:
  # Or text.
  format: json
  # As RUST_LOG.
  level: info

# Kueue's Configuration: see docs/configuration.md. A change restarts the pods. The ports, the namespace and leader
# election must keep their defaults.
config:
  apiVersion: config.kueue.x-k8s.io/v1beta2
  kind: Configuration

# Your own kinds of job, each as Kind.version.group. They are added to multiKueue.externalFrameworks and to the roles.
externalKinds: []

# Where the API server reaches the webhooks, if it cannot reach a Service: https://HOST:PORT. You provide the route.
webhookUrl: ""

# The web dashboard has no authentication and shows every namespace's jobs. On loopback, only kubectl port-forward
# reaches it. "off" turns it off.
dashboardAddress: 127.0.0.1:8090

usageRetentionDays: 400

metrics:
  # For the Service fleetq-manager-metrics, so that your Prometheus finds it.
  serviceAnnotations: {}
  serviceLabels: {}

# The QueuePolicy `default`, which covers every queue without its own: see docs/preemption.md.
queuePolicy:
  create: true
  spec:
    # For each hour that it waits, a job climbs one priority class within its queue, up to the ceiling. It keeps that
    # priority against preemption, so the ceiling must stay below any class that must always be able to preempt. 99
    # is above the default of 0, and below `deadline` (100) and `urgent` (1000) of deploy/examples/quota.
    aging: {interval: 1h, ceiling: 99}

# The roles fleetq-user, fleetq-viewer and fleetq-admin. The chart binds them to nobody.
userRoles: true

# There is no memory limit, since the need grows with the number of objects.
resources:
  requests: {cpu: 100m, memory: 128Mi}
# Null leaves the choice to a platform that assigns users itself.
runAsUser: 65532
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
