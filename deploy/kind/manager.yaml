# Two replicas of the manager, with the rights that docs/fleet.md lists. The CRDs are in ../crds/manager.
apiVersion: v1
kind: Namespace
metadata:
  name: kueue-system
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: fleetq-manager, namespace: kueue-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleetq-manager}
rules:
  - {apiGroups: [batch], resources: [jobs, jobs/status], verbs: [get, list, watch, update]}
  - apiGroups: [batch, jobset.x-k8s.io, kubeflow.org, trainer.kubeflow.org, ray.io, workload.codeflare.dev, leaderworkerset.x-k8s.io]
    resources: [jobs, jobsets, jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs, trainjobs, rayjobs, appwrappers, leaderworkersets]
    verbs: [delete] # only for objectRetentionPolicies
  - {apiGroups: [""], resources: [pods], verbs: [delete]} # also to preempt a plain pod on this cluster
  - {apiGroups: [batch], resources: [jobs/finalizers], verbs: [update]}
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets, jobsets/status]
    verbs: [get, list, watch, update]
  - apiGroups: [kubeflow.org]
    resources:
      - jaxjobs
      - jaxjobs/status
      - mpijobs
      - mpijobs/status
      - paddlejobs
      - paddlejobs/status
      - pytorchjobs
      - pytorchjobs/status
      - tfjobs
      - tfjobs/status
      - xgboostjobs
      - xgboostjobs/status
    verbs: [get, list, watch, update]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs, trainjobs/status]
    verbs: [get, list, watch, update]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainingruntimes, clustertrainingruntimes]
    verbs: [get, list, watch]
  - {apiGroups: [ray.io], resources: [rayjobs, rayjobs/status], verbs: [get, list, watch, update]}
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers, appwrappers/status]
    verbs: [get, list, watch, update]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets, leaderworkersets/status]
    verbs: [get, list, watch, update]
  - {apiGroups: [""], resources: [pods, pods/status], verbs: [get, list, watch, update]}
  - apiGroups: # for a Workload's owner reference, as with jobs/finalizers
      - ""
      - jobset.x-k8s.io
      - kubeflow.org
      - leaderworkerset.x-k8s.io
      - ray.io
      - trainer.kubeflow.org
      - workload.codeflare.dev
    resources: ["*/finalizers"]
    verbs: [update]
  - {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [get, list, watch]}
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, workloads/status]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources:
      - admissionchecks
      - admissionchecks/status
      - clusterqueues
      - clusterqueues/status
      - cohorts
      - cohorts/status
      - localqueues
      - localqueues/status
      - multikueueclusters
      - multikueueclusters/status
      - multikueueconfigs
      - provisioningrequestconfigs
      - resourceflavors
      - topologies
      - workloadpriorityclasses
    verbs: [get, list, watch, patch]
  - {apiGroups: [fleetq.dev], resources: [queuepolicies, queuepolicies/status], verbs: [get, list, watch, patch]}
  - {apiGroups: [fleetq.dev], resources: [quotaleases], verbs: [list, watch]}
  - {apiGroups: [fleetq.dev], resources: [quotaleases/status], verbs: [patch]}
  - {apiGroups: [fleetq.dev], resources: [workerpolicies], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces, limitranges], verbs: [get, list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [get, create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [fleetq]
    verbs: [get, list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [create] # RBAC cannot tie this verb to a name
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
    resourceNames: [v1beta1.visibility.kueue.x-k8s.io, v1beta2.visibility.kueue.x-k8s.io]
    verbs: [get, list, watch, patch]
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fleetq-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetq-manager}
subjects: [{kind: ServiceAccount, name: fleetq-manager, namespace: kueue-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: fleetq-manager, namespace: kueue-system}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleetq-manager, namespace: kueue-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetq-manager}
subjects: [{kind: ServiceAccount, name: fleetq-manager, namespace: kueue-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleetq-manager, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: fleetq-manager, namespace: kueue-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: fleetq-manager, namespace: kueue-system}
data:
  config.yaml: |
    apiVersion: config.kueue.x-k8s.io/v1beta2
    kind: Configuration
    multiKueue:
      workerLostTimeout: 20s # short, so that a failover can be watched, yet longer than a takeover
---
apiVersion: v1
kind: Service
metadata: {name: kueue-webhook-service, namespace: kueue-system}
spec:
  selector: {app.kubernetes.io/name: fleetq-manager}
  ports: [{port: 443, targetPort: webhook}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fleetq-manager, namespace: kueue-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fleetq-manager}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetq-manager}
    spec:
      serviceAccountName: fleetq-manager
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: fleetq:kind
          imagePullPolicy: Never
          command: [fleetq-manager, --config=/etc/fleetq/config.yaml]
          env: # where a standby finds the leader
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 8443}
            - {name: webhook, containerPort: 9443}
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
          volumeMounts: [{name: config, mountPath: /etc/fleetq, readOnly: true}]
      volumes: [{name: config, configMap: {name: fleetq-manager}}]
