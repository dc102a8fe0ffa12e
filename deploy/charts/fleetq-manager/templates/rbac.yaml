apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-manager
  labels: {{- include "manager.labels" . | nindent 4 }}
rules:
  # Jobs. It deletes one for objectRetentionPolicies, or to preempt a plain pod. A Workload's owner reference takes
  # the right on finalizers.
  {{- range $group, $plurals := include "manager.jobKinds" . | fromJson }}
  - apiGroups: [{{ quote $group }}]
    resources: [{{ join ", " $plurals }}]
    verbs: [get, list, watch, update, delete]
  - apiGroups: [{{ quote $group }}]
    resources: [{{ join "/status, " $plurals }}/status, {{ join "/finalizers, " $plurals }}/finalizers]
    verbs: [update]
  {{- end }}
  # What decides a pod's size and priority.
  - {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes, clustertrainingruntimes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces, limitranges], verbs: [get, list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
  # Workloads, and the queue objects with their finalizers and status.
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads/status], verbs: [update, patch]}
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks, clusterqueues, resourceflavors, topologies]
    verbs: [get, list, watch, patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [cohorts, localqueues, multikueueclusters, multikueueconfigs, provisioningrequestconfigs, workloadpriorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks/status, clusterqueues/status, cohorts/status, localqueues/status, multikueueclusters/status]
    verbs: [patch]
  - {apiGroups: [fleetq.dev], resources: [queuepolicies, quotaleases, workerpolicies], verbs: [get, list, watch]}
  - {apiGroups: [fleetq.dev], resources: [queuepolicies/status, quotaleases/status], verbs: [patch]}
  - {apiGroups: [fleetq.dev], resources: [usagereports], verbs: [list, create, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [get, create]}
  # It registers its own webhooks, conversions and aggregated APIs. RBAC cannot tie `create` to a name.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [fleetq]
    verbs: [get, list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [create]
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - admissionchecks.kueue.x-k8s.io
      - clusterqueues.kueue.x-k8s.io
      - cohorts.kueue.x-k8s.io
      - localqueues.kueue.x-k8s.io
      - multikueueclusters.kueue.x-k8s.io
      - multikueueconfigs.kueue.x-k8s.io
      - provisioningrequestconfigs.kueue.x-k8s.io
      - resourceflavors.kueue.x-k8s.io
      - topologies.kueue.x-k8s.io
      - workloadpriorityclasses.kueue.x-k8s.io
      - workloads.kueue.x-k8s.io
    verbs: [patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.view.fleetq.dev, v1beta1.visibility.kueue.x-k8s.io, v1beta2.visibility.kueue.x-k8s.io]
    verbs: [get, list, watch, patch]
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [create]}
  # It checks the callers of those APIs.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetq-manager
  labels: {{- include "manager.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetq-manager}
subjects: [{kind: ServiceAccount, name: fleetq-manager, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetq-manager
  namespace: {{ .Release.Namespace }}
  labels: {{- include "manager.labels" . | nindent 4 }}
rules:
  # It reads the workers' kubeconfigs, and writes only its own certificate.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ dig "internalCertManagement" "webhookSecretName" "" .Values.config | default "kueue-webhook-server-cert" }}]
    verbs: [patch]
  - {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
  {{- if .Values.webhookUrl }}
  # An APIService can name only a Service, so this one stands for the URL. A server-side apply creates it by name.
  - {apiGroups: [""], resources: [services], resourceNames: [fleetq-visibility], verbs: [get, create, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetq-manager
  namespace: {{ .Release.Namespace }}
  labels: {{- include "manager.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetq-manager}
subjects: [{kind: ServiceAccount, name: fleetq-manager, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetq-manager
  namespace: kube-system
  labels: {{- include "manager.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: fleetq-manager, namespace: {{ quote .Release.Namespace }}}]
