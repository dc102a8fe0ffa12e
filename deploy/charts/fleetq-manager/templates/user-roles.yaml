{{- if .Values.userRoles }}
{{- $kinds := include "manager.jobKinds" . | fromJson }}
# Bind it in a namespace: submitting, and `kubectl fleetq jobs`, `explain` and `logs` there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-user
  labels: {{- include "manager.labels" . | nindent 4 }}
rules:
  {{- range $group, $plurals := $kinds }}
  - apiGroups: [{{ quote $group }}]
    resources: [{{ join ", " $plurals }}]
    verbs: [get, list, watch, create, update, patch, delete]
  {{- end }}
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues, workloads], verbs: [get, list, watch]}
  - {apiGroups: [visibility.kueue.x-k8s.io], resources: [localqueues/pendingworkloads], verbs: [get]}
  - {apiGroups: [view.fleetq.dev], resources: [explanations, workloadlogs], verbs: [get]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [get, list, watch]}
---
# Bind it cluster-wide, to everyone: `kubectl fleetq queues`, `clusters`, `report` and `lease list`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-viewer
  labels: {{- include "manager.labels" . | nindent 4 }}
rules:
  - {apiGroups: [view.fleetq.dev], resources: [clusterviews, queueviews], verbs: [list]}
  - {apiGroups: [fleetq.dev], resources: [queuepolicies, quotaleases, usagereports], verbs: [get, list, watch]}
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, multikueueclusters, resourceflavors, topologies, workloadpriorityclasses]
    verbs: [get, list, watch]
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
---
# Bind it cluster-wide: queues, workers, leases and `doctor`. It sees every job, but submits none and reads no log.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-admin
  labels: {{- include "manager.labels" . | nindent 4 }}
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources:
      - admissionchecks
      - clusterqueues
      - cohorts
      - localqueues
      - multikueueclusters
      - multikueueconfigs
      - provisioningrequestconfigs
      - resourceflavors
      - topologies
      - workloadpriorityclasses
    verbs: [get, list, watch, create, update, patch, delete]
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get, list, watch, update, patch, delete]}
  - apiGroups: [fleetq.dev]
    resources: [queuepolicies, quotaleases, workerpolicies]
    verbs: [get, list, watch, create, update, patch, delete]
  - {apiGroups: [fleetq.dev], resources: [usagereports], verbs: [get, list, watch]}
  - {apiGroups: [view.fleetq.dev], resources: [clusterviews, findings, queueviews], verbs: [list]}
  - {apiGroups: [view.fleetq.dev], resources: [explanations], verbs: [get]}
  - apiGroups: [visibility.kueue.x-k8s.io]
    resources: [clusterqueues/pendingworkloads, localqueues/pendingworkloads]
    verbs: [get]
  {{- range $group, $plurals := $kinds }}
  - {apiGroups: [{{ quote $group }}], resources: [{{ join ", " $plurals }}], verbs: [get, list, watch]}
  {{- end }}
  - {apiGroups: [""], resources: [events, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
---
# For `kubectl fleetq join`. It is apart from the ClusterRole, since it reads every worker's credential.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetq-admin
  namespace: {{ .Release.Namespace }}
  labels: {{- include "manager.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, update, patch, delete]}
{{- end }}
