{{- $known := list
  "batch/job"
  "jobset.x-k8s.io/jobset"
  "kubeflow.org/jaxjob"
  "kubeflow.org/mpijob"
  "kubeflow.org/paddlejob"
  "kubeflow.org/pytorchjob"
  "kubeflow.org/tfjob"
  "kubeflow.org/xgboostjob"
  "leaderworkerset.x-k8s.io/leaderworkerset"
  "ray.io/rayjob"
  "trainer.kubeflow.org/trainjob"
  "workload.codeflare.dev/appwrapper"
}}
{{- $allowed := .Values.allowKinds | default $known -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-worker-shim
  labels: {{- include "worker.labels" . | nindent 4 }}
rules:
  - {apiGroups: [fleetq.dev], resources: [assignments], verbs: [list, watch]}
  - {apiGroups: [fleetq.dev], resources: [assignments/status], verbs: [update]}
  - {apiGroups: [fleetq.dev], resources: [capacityslices], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [fleetq.dev], resources: [heartbeats], verbs: [list, watch, create, patch]}
  # The jobs that it runs.
  {{- range $known }}
  {{- if has . $allowed }}
  - {apiGroups: [{{ dir . }}], resources: [{{ base . }}s], verbs: [get, list, watch, create, patch, delete]}
  {{- end }}
  {{- end }}
  {{- range .Values.externalKinds }}
  {{- $own := include "worker.resource" . | fromJson }}
  - {apiGroups: [{{ $own.group }}], resources: [{{ $own.plural }}], verbs: [get, list, watch, create, patch, delete]}
  {{- end }}
  {{- if has "trainer.kubeflow.org/trainjob" $allowed }}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes, clustertrainingruntimes], verbs: [get]}
  {{- end }}
  {{- if has "workload.codeflare.dev/appwrapper" $allowed }}
  # AppWrapper's webhook asks whether the shim may create each kind that is wrapped.
  - {apiGroups: [""], resources: [configmaps, services], verbs: [create]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [create]}
  - {apiGroups: [ray.io], resources: [rayclusters, rayservices], verbs: [create]}
  {{- end }}
  # It pins and stops pods, and creates one as a dry run, or for a job that is a pod.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  # What it checks before a start, and why a job's controller cannot create pods.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch{{ if .Values.createNamespaces }}, create{{ end }}]}
  - {apiGroups: [""], resources: [nodes, limitranges, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims{{ if .Values.checkSecrets }}, secrets{{ end }}], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  # Asking an autoscaler for nodes.
  - {apiGroups: [""], resources: [podtemplates], verbs: [create]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests], verbs: [get, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetq-worker-shim
  labels: {{- include "worker.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetq-worker-shim}
subjects: [{kind: ServiceAccount, name: fleetq-worker-shim, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetq-worker-shim
  namespace: {{ .Release.Namespace }}
  labels: {{- include "worker.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetq-worker-shim
  namespace: {{ .Release.Namespace }}
  labels: {{- include "worker.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetq-worker-shim}
subjects: [{kind: ServiceAccount, name: fleetq-worker-shim, namespace: {{ quote .Release.Namespace }}}]
