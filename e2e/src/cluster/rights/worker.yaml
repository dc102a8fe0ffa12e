# Rendered from deploy/charts. To update: FLEETQ_WRITE_CRDS=1 cargo test --test fleet bare_charts
---
# Source: fleetq-worker/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-worker-shim
  labels:
    app.kubernetes.io/name: fleetq-worker-shim
    app.kubernetes.io/part-of: fleetq
rules:
  - {apiGroups: [fleetq.dev], resources: [assignments], verbs: [list, watch]}
  - {apiGroups: [fleetq.dev], resources: [assignments/status], verbs: [update]}
  - {apiGroups: [fleetq.dev], resources: [capacityslices], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [fleetq.dev], resources: [heartbeats], verbs: [list, watch, create, patch]}
  # The jobs that it runs.
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [kubeflow.org], resources: [jaxjobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [kubeflow.org], resources: [mpijobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [kubeflow.org], resources: [paddlejobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [kubeflow.org], resources: [tfjobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [kubeflow.org], resources: [xgboostjobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [workload.codeflare.dev], resources: [appwrappers], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [lab.fleetq.dev], resources: [trials], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes, clustertrainingruntimes], verbs: [get]}
  # AppWrapper's webhook asks whether the shim may create each kind that is wrapped.
  - {apiGroups: [""], resources: [configmaps, services], verbs: [create]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [create]}
  - {apiGroups: [ray.io], resources: [rayclusters, rayservices], verbs: [create]}
  # It pins and stops pods, and creates one as a dry run, or for a job that is a pod.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  # What it checks before a start, and why a job's controller cannot create pods.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch, create]}
  - {apiGroups: [""], resources: [nodes, limitranges, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims, secrets], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  # Asking an autoscaler for nodes.
  - {apiGroups: [""], resources: [podtemplates], verbs: [create]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests], verbs: [get, create, delete]}
---
# Source: fleetq-worker/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetq-worker-shim
  labels:
    app.kubernetes.io/name: fleetq-worker-shim
    app.kubernetes.io/part-of: fleetq
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetq-worker-shim}
subjects: [{kind: ServiceAccount, name: fleetq-worker-shim, namespace: "kueue-system"}]
---
# Source: fleetq-worker/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetq-worker-shim
  namespace: kueue-system
  labels:
    app.kubernetes.io/name: fleetq-worker-shim
    app.kubernetes.io/part-of: fleetq
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
---
# Source: fleetq-worker/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetq-worker-shim
  namespace: kueue-system
  labels:
    app.kubernetes.io/name: fleetq-worker-shim
    app.kubernetes.io/part-of: fleetq
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetq-worker-shim}
subjects: [{kind: ServiceAccount, name: fleetq-worker-shim, namespace: "kueue-system"}]
---
# Source: fleetq-worker/templates/dispatcher.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetq-dispatcher
  namespace: kueue-system
  labels:
    app.kubernetes.io/name: fleetq-worker-shim
    app.kubernetes.io/part-of: fleetq
automountServiceAccountToken: false
---
# Source: fleetq-worker/templates/dispatcher.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetq-dispatcher
  labels:
    app.kubernetes.io/name: fleetq-worker-shim
    app.kubernetes.io/part-of: fleetq
rules:
  - {apiGroups: [fleetq.dev], resources: [assignments], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [fleetq.dev], resources: [capacityslices], verbs: [list, watch]}
  - {apiGroups: [fleetq.dev], resources: [heartbeats], verbs: [list, watch, create, patch]}
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
# Source: fleetq-worker/templates/dispatcher.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetq-dispatcher
  labels:
    app.kubernetes.io/name: fleetq-worker-shim
    app.kubernetes.io/part-of: fleetq
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetq-dispatcher}
subjects: [{kind: ServiceAccount, name: fleetq-dispatcher, namespace: "kueue-system"}]
