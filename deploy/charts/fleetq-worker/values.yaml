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

# The kinds that may run here, such as batch/job. The shim gets rights on these only. Empty means all that fleetq knows.
allowKinds: []
# Your own kinds of job, each as Kind.version.group.
externalKinds: []

# The only namespaces in which jobs may run. Empty means all but kube-system and the shim's own.
allowNamespaces: []
# Closes further namespaces. Not together with allowNamespaces.
denyNamespaces: []
# Creates a job's namespace if it is missing. It gets none of your quotas, policies or Pod Security labels.
createNamespaces: false

# Refuses a job whose Secrets are missing here. The shim asks only for their metadata, but the right that this takes
# covers the content of every Secret.
checkSecrets: false

# A Prometheus with the metrics of NVIDIA's DCGM exporter. Without it, idle time is unknown.
prometheusUrl: ""

# The account fleetq-dispatcher, with which the manager calls this cluster. `kubectl fleetq join` gives it a token.
dispatcher:
  create: true
  # Lets it list namespaces and pods and read every pod's log, for `kubectl fleetq logs` and `doctor`.
  insight: true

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
