# Rendered from deploy/charts. To update: FLEETQ_WRITE_CRDS=1 cargo test --test fleet bare_charts
---
# Source: fleetq-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-manager
  labels:
    app.kubernetes.io/name: fleetq-manager
    app.kubernetes.io/part-of: fleetq
rules:
  # Jobs. It deletes one for objectRetentionPolicies, or to preempt a plain pod. A Workload's owner reference takes
  # the right on finalizers.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, update, delete]
  - apiGroups: [""]
    resources: [pods/status, pods/finalizers]
    verbs: [update]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get, list, watch, update, delete]
  - apiGroups: ["batch"]
    resources: [jobs/status, jobs/finalizers]
    verbs: [update]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [get, list, watch, update, delete]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets/status, jobsets/finalizers]
    verbs: [update]
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get, list, watch, update, delete]
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs/status, mpijobs/status, paddlejobs/status, pytorchjobs/status, tfjobs/status, xgboostjobs/status, jaxjobs/finalizers, mpijobs/finalizers, paddlejobs/finalizers, pytorchjobs/finalizers, tfjobs/finalizers, xgboostjobs/finalizers]
    verbs: [update]
  - apiGroups: ["lab.fleetq.dev"]
    resources: [trials]
    verbs: [get, list, watch, update, delete]
  - apiGroups: ["lab.fleetq.dev"]
    resources: [trials/status, trials/finalizers]
    verbs: [update]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets]
    verbs: [get, list, watch, update, delete]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets/status, leaderworkersets/finalizers]
    verbs: [update]
  - apiGroups: ["ray.io"]
    resources: [rayjobs]
    verbs: [get, list, watch, update, delete]
  - apiGroups: ["ray.io"]
    resources: [rayjobs/status, rayjobs/finalizers]
    verbs: [update]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs]
    verbs: [get, list, watch, update, delete]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs/status, trainjobs/finalizers]
    verbs: [update]
  - apiGroups: ["workload.codeflare.dev"]
    resources: [appwrappers]
    verbs: [get, list, watch, update, delete]
  - apiGroups: ["workload.codeflare.dev"]
    resources: [appwrappers/status, appwrappers/finalizers]
    verbs: [update]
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
# Source: fleetq-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetq-manager
  labels:
    app.kubernetes.io/name: fleetq-manager
    app.kubernetes.io/part-of: fleetq
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetq-manager}
subjects: [{kind: ServiceAccount, name: fleetq-manager, namespace: "kueue-system"}]
---
# Source: fleetq-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetq-manager
  namespace: kueue-system
  labels:
    app.kubernetes.io/name: fleetq-manager
    app.kubernetes.io/part-of: fleetq
rules:
  # It reads the workers' kubeconfigs, and writes only its own certificate.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kueue-webhook-server-cert]
    verbs: [patch]
  - {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
  # An APIService can name only a Service, so this one stands for the URL. A server-side apply creates it by name.
  - {apiGroups: [""], resources: [services], resourceNames: [fleetq-visibility], verbs: [get, create, patch]}
---
# Source: fleetq-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetq-manager
  namespace: kueue-system
  labels:
    app.kubernetes.io/name: fleetq-manager
    app.kubernetes.io/part-of: fleetq
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetq-manager}
subjects: [{kind: ServiceAccount, name: fleetq-manager, namespace: "kueue-system"}]
---
# Source: fleetq-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetq-manager
  namespace: kube-system
  labels:
    app.kubernetes.io/name: fleetq-manager
    app.kubernetes.io/part-of: fleetq
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: fleetq-manager, namespace: "kueue-system"}]
---
# Source: fleetq-manager/templates/user-roles.yaml
# Bind it in a namespace: submitting, and `kubectl fleetq jobs`, `explain` and `logs` there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-user
  labels:
    app.kubernetes.io/name: fleetq-manager
    app.kubernetes.io/part-of: fleetq
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["lab.fleetq.dev"]
    resources: [trials]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["ray.io"]
    resources: [rayjobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["workload.codeflare.dev"]
    resources: [appwrappers]
    verbs: [get, list, watch, create, update, patch, delete]
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues, workloads], verbs: [get, list, watch]}
  - {apiGroups: [visibility.kueue.x-k8s.io], resources: [localqueues/pendingworkloads], verbs: [get]}
  - {apiGroups: [view.fleetq.dev], resources: [explanations, workloadlogs], verbs: [get]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [get, list, watch]}
---
# Source: fleetq-manager/templates/user-roles.yaml
# Bind it cluster-wide, to everyone: `kubectl fleetq queues`, `clusters`, `report` and `lease list`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-viewer
  labels:
    app.kubernetes.io/name: fleetq-manager
    app.kubernetes.io/part-of: fleetq
rules:
  - {apiGroups: [view.fleetq.dev], resources: [clusterviews, queueviews], verbs: [list]}
  - {apiGroups: [fleetq.dev], resources: [queuepolicies, quotaleases, usagereports], verbs: [get, list, watch]}
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, multikueueclusters, resourceflavors, topologies, workloadpriorityclasses]
    verbs: [get, list, watch]
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
---
# Source: fleetq-manager/templates/user-roles.yaml
# Bind it cluster-wide: queues, workers, leases and `doctor`. It sees every job, but submits none and reads no log.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-admin
  labels:
    app.kubernetes.io/name: fleetq-manager
    app.kubernetes.io/part-of: fleetq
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
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: ["batch"], resources: [jobs], verbs: [get, list, watch]}
  - {apiGroups: ["jobset.x-k8s.io"], resources: [jobsets], verbs: [get, list, watch]}
  - {apiGroups: ["kubeflow.org"], resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs], verbs: [get, list, watch]}
  - {apiGroups: ["lab.fleetq.dev"], resources: [trials], verbs: [get, list, watch]}
  - {apiGroups: ["leaderworkerset.x-k8s.io"], resources: [leaderworkersets], verbs: [get, list, watch]}
  - {apiGroups: ["ray.io"], resources: [rayjobs], verbs: [get, list, watch]}
  - {apiGroups: ["trainer.kubeflow.org"], resources: [trainjobs], verbs: [get, list, watch]}
  - {apiGroups: ["workload.codeflare.dev"], resources: [appwrappers], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
---
# Source: fleetq-manager/templates/user-roles.yaml
# For `kubectl fleetq join`. It is apart from the ClusterRole, since it reads every worker's credential.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetq-admin
  namespace: kueue-system
  labels:
    app.kubernetes.io/name: fleetq-manager
    app.kubernetes.io/part-of: fleetq
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, update, patch, delete]}
