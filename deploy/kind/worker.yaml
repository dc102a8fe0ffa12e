# Two replicas of the shim, with the rights that docs/worker-shim.md lists, and the account with which the manager
# calls this worker. The CRDs are in ../crds/worker.
apiVersion: v1
kind: Namespace
metadata:
  name: kueue-system
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: fleetq-dispatcher, namespace: kueue-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleetq-dispatcher}
rules:
  - {apiGroups: [fleetq.dev], resources: [assignments], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [fleetq.dev], resources: [capacityslices], verbs: [list, watch]}
  - {apiGroups: [fleetq.dev], resources: [heartbeats], verbs: [list, watch, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fleetq-dispatcher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetq-dispatcher}
subjects: [{kind: ServiceAccount, name: fleetq-dispatcher, namespace: kueue-system}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: fleetq-worker-shim, namespace: kueue-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleetq-worker-shim}
rules:
  - {apiGroups: [fleetq.dev], resources: [assignments], verbs: [list, watch]}
  - {apiGroups: [fleetq.dev], resources: [assignments/status], verbs: [update]}
  - {apiGroups: [fleetq.dev], resources: [capacityslices], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [fleetq.dev], resources: [heartbeats], verbs: [list, watch, create, patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, watch, create, patch, delete]}
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, tfjobs, jaxjobs, xgboostjobs, paddlejobs, mpijobs]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes, clustertrainingruntimes], verbs: [get]}
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [workload.codeflare.dev], resources: [appwrappers], verbs: [get, list, watch, create, patch, delete]}
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch, create, patch, delete]
  # AppWrapper's webhook asks whether the shim may create each kind that is wrapped.
  - {apiGroups: ["", apps, ray.io], resources: [configmaps, services, deployments, statefulsets, rayclusters, rayservices], verbs: [create]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes, limitranges, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [""], resources: [podtemplates], verbs: [create]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests], verbs: [get, create, delete]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fleetq-worker-shim}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetq-worker-shim}
subjects: [{kind: ServiceAccount, name: fleetq-worker-shim, namespace: kueue-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: fleetq-worker-shim, namespace: kueue-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleetq-worker-shim, namespace: kueue-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetq-worker-shim}
subjects: [{kind: ServiceAccount, name: fleetq-worker-shim, namespace: kueue-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fleetq-worker-shim, namespace: kueue-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fleetq-worker-shim}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetq-worker-shim}
    spec:
      serviceAccountName: fleetq-worker-shim
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shim
          image: fleetq:kind
          imagePullPolicy: Never
          command: [fleetq-worker-shim]
          ports:
            - {name: health, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
