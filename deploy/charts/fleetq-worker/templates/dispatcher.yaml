{{- if .Values.dispatcher.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetq-dispatcher
  namespace: {{ .Release.Namespace }}
  labels: {{- include "worker.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-dispatcher
  labels: {{- include "worker.labels" . | nindent 4 }}
rules:
  - {apiGroups: [fleetq.dev], resources: [assignments], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [fleetq.dev], resources: [capacityslices], verbs: [list, watch]}
  - {apiGroups: [fleetq.dev], resources: [heartbeats], verbs: [list, watch, create, patch]}
  {{- if .Values.dispatcher.insight }}
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetq-dispatcher
  labels: {{- include "worker.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetq-dispatcher}
subjects: [{kind: ServiceAccount, name: fleetq-dispatcher, namespace: {{ quote .Release.Namespace }}}]
{{- end }}
