# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    fleetq.dev/converted: "true"
  name: workloads.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Workload
    listKind: WorkloadList
    plural: workloads
    shortNames:
    - kwl
    - kueueworkload
    - kueueworkloads
    singular: workload
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.queueName
      name: Queue
      type: string
    - jsonPath: .status.admission.clusterQueue
      name: Reserved in
      type: string
    - jsonPath: .status.conditions[?(@.type=='Admitted')].status
      name: Admitted
      type: string
    - jsonPath: .status.conditions[?(@.type=='Finished')].status
      name: Finished
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: "A job as the queue sees it: what it needs, and how far it has come. The manager makes one for each queued job."
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What the job needs, and in which line it stands.
            properties:
              active:
                default: true
                description: False stops the job and keeps it out of the queue.
                type: boolean
              maximumExecutionTimeSeconds:
                description: How long it may stay admitted, over all its admissions. It is then deactivated.
                format: int32
                minimum: 1.0
                type: integer
              podSets:
                description: Groups of identical pods. They are admitted together or not at all.
                items:
                  description: A group of identical pods.
                  properties:
                    count:
                      default: 1
                      description: How many pods run at once.
                      format: int32
                      minimum: 0.0
                      type: integer
                    minCount:
                      description: The fewest pods with which it may start, if `count` do not fit.
                      format: int32
                      minimum: 1.0
                      type: integer
                    name:
                      default: main
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    template:
                      description: A pod template, stored as it is written.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    topologyRequest:
                      description: How close together a pod set wants to be.
                      properties:
                        podIndexLabel:
                          description: The pod label that gives a pod's index.
                          maxLength: 317
                          type: string
                        podSetGroupName:
                          description: Pod sets with the same group name are placed together.
                          maxLength: 256
                          type: string
                        podSetSliceRequiredTopology:
                          description: A level of which one domain must hold each slice of `podSetSliceSize` pods.
                          maxLength: 63
                          type: string
                        podSetSliceSize:
                          format: int32
                          type: integer
                        podsetSliceRequiredTopologyConstraints:
                          description: Slices within slices, the largest first.
                          items:
                            description: Each slice of `size` pods stays in one domain of the level `topology`.
                            properties:
                              size:
                                format: int32
                                minimum: 1.0
                                type: integer
                              topology:
                                maxLength: 63
                                minLength: 1
                                type: string
                            required:
                            - topology
                            - size
                            type: object
                          maxItems: 3
                          type: array
                          x-kubernetes-list-type: atomic
                        preferred:
                          description: A level of which one domain should hold all the pods.
                          maxLength: 63
                          type: string
                        required:
                          description: A level of which one domain must hold all the pods.
                          maxLength: 63
                          type: string
                        subGroupCount:
                          format: int32
                          type: integer
                        subGroupIndexLabel:
                          description: The pod label that gives the index of a pod's subgroup.
                          maxLength: 317
                          type: string
                        unconstrained:
                          description: The pods may be anywhere.
                          type: boolean
                      type: object
                  required:
                  - template
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .minCount
                    message: lower it to count or less
                    rule: "!has(self.minCount) || self.count >= self.minCount"
                maxItems: 18
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              preemptionGates:
                description: It may preempt only once `status.preemptionGates` shows each of these as open.
                items:
                  description: Something that must open before the workload may preempt.
                  properties:
                    name:
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              priority:
                description: Higher values go first.
                format: int32
                type: integer
              priorityClassRef:
                description: The class from which a workload has its priority.
                properties:
                  group:
                    description: The API group of the class.
                    enum:
                    - kueue.x-k8s.io
                    - scheduling.k8s.io
                    type: string
                  kind:
                    description: The kind of the class.
                    enum:
                    - WorkloadPriorityClass
                    - PriorityClass
                    type: string
                  name:
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - group
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - fieldPath: .kind
                  message: >-
                    use WorkloadPriorityClass with the group kueue.x-k8s.io, and PriorityClass with
                    scheduling.k8s.io
                  rule: (self.group == 'kueue.x-k8s.io') == (self.kind == 'WorkloadPriorityClass')
              queueName:
                description: A LocalQueue in the same namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .priority
              message: set it to the value of the class in priorityClassRef
              rule: has(self.priority) || !has(self.priorityClassRef)
          status:
            description: How far a workload has come.
            properties:
              accumulatedPastExecutionTimeSeconds:
                description: How long it was admitted before its last eviction.
                format: int32
                type: integer
              admission:
                description: The quota that a workload holds.
                properties:
                  clusterQueue:
                    description: The ClusterQueue that is charged.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  podSetAssignments:
                    items:
                      description: The quota that one pod set holds.
                      properties:
                        count:
                          description: The number of pods charged.
                          format: int32
                          minimum: 0.0
                          type: integer
                        delayedTopologyRequest:
                          description: Whether a placement that follows the reservation has been made.
                          enum:
                          - Pending
                          - Ready
                          maxLength: 7
                          type: string
                        flavors:
                          additionalProperties:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          description: The flavor charged, by resource.
                          type: object
                        name:
                          default: main
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        resourceUsage:
                          additionalProperties:
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The amount charged for all its pods, by resource.
                          type: object
                        topologyAssignment:
                          description: How many pods go to each topology domain.
                          properties:
                            levels:
                              description: The node labels that name a domain, the widest first.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            slices:
                              items:
                                description: A run of domains, written so that what they share is stated once.
                                properties:
                                  domainCount:
                                    format: int32
                                    minimum: 1.0
                                    type: integer
                                  podCounts:
                                    description: The number of pods in the domains.
                                    properties:
                                      individual:
                                        description: One number for each domain.
                                        items:
                                          format: int32
                                          minimum: 1.0
                                          type: integer
                                        maxItems: 100000
                                        minItems: 1
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      universal:
                                        description: The number that all of them have.
                                        format: int32
                                        minimum: 1.0
                                        type: integer
                                    type: object
                                    x-kubernetes-validations:
                                    - message: set exactly one of individual and universal
                                      rule: has(self.individual) != has(self.universal)
                                  valuesPerLevel:
                                    items:
                                      description: The domains' label values at one level.
                                      properties:
                                        individual:
                                          description: "One value for each domain: the prefix, its root, then the suffix."
                                          properties:
                                            prefix:
                                              maxLength: 63
                                              type: string
                                            roots:
                                              items:
                                                maxLength: 63
                                                type: string
                                              maxItems: 100000
                                              minItems: 1
                                              type: array
                                              x-kubernetes-list-type: atomic
                                            suffix:
                                              maxLength: 63
                                              type: string
                                          required:
                                          - roots
                                          type: object
                                        universal:
                                          description: The value that all of them have.
                                          maxLength: 63
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                      - message: set exactly one of individual and universal
                                        rule: has(self.individual) != has(self.universal)
                                    maxItems: 16
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - domainCount
                                - valuesPerLevel
                                - podCounts
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .podCounts
                                  message: give individual as many entries as domainCount
                                  rule: "has(self.podCounts.individual) ? self.podCounts.individual.size() == self.domainCount : true"
                                - fieldPath: .valuesPerLevel
                                  message: give each individual.roots as many entries as domainCount
                                  rule: "!self.valuesPerLevel.exists(level, has(level.individual) && level.individual.roots.size() != self.domainCount)"
                              maxItems: 1000
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - levels
                          - slices
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .slices
                            message: give each slice one entry in valuesPerLevel for each of levels
                            rule: "!self.slices.exists(slice, slice.valuesPerLevel.size() != self.levels.size())"
                      type: object
                    maxItems: 18
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
                x-kubernetes-map-type: atomic
              admissionChecks:
                items:
                  description: Where one workload stands with one check.
                  properties:
                    lastTransitionTime:
                      description: When `state` last changed.
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    name:
                      description: The name of the AdmissionCheck.
                      maxLength: 316
                      minLength: 1
                      type: string
                    podSetUpdates:
                      items:
                        description: What a check adds to one pod set's template when the job starts.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                          name:
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          nodeSelector:
                            additionalProperties:
                              type: string
                            type: object
                          tolerations:
                            items:
                              properties:
                                effect:
                                  type: string
                                key:
                                  type: string
                                operator:
                                  type: string
                                tolerationSeconds:
                                  format: int64
                                  type: integer
                                value:
                                  type: string
                              type: object
                            maxItems: 8
                            type: array
                            x-kubernetes-list-type: atomic
                            x-kubernetes-validations:
                            - message: set each operator to Equal or Exists
                              rule: self.all(t, !has(t.operator) || t.operator == 'Equal' || t.operator == 'Exists')
                            - message: "a toleration has no key: give it one, or set its operator to Exists"
                              rule: self.all(t, has(t.key) || has(t.operator) && t.operator == 'Exists')
                            - message: "the operator Exists takes no value: remove the value, or use Equal"
                              rule: self.all(t, !has(t.value) || !has(t.operator) || t.operator != 'Exists')
                            - message: set each effect to NoSchedule, PreferNoSchedule or NoExecute, or omit it
                              rule: >-
                                self.all(t, !has(t.effect) || t.effect in ['NoSchedule', 'PreferNoSchedule',
                                'NoExecute'])
                            - message: "tolerationSeconds needs the effect NoExecute: set that, or remove tolerationSeconds"
                              rule: >-
                                self.all(t, !has(t.tolerationSeconds) || has(t.effect) && t.effect ==
                                'NoExecute')
                        required:
                        - name
                        type: object
                      maxItems: 18
                      type: array
                      x-kubernetes-list-type: atomic
                    requeueAfterSeconds:
                      description: "With `Retry`: how long after `lastTransitionTime` the workload rejoins its queue."
                      format: int32
                      minimum: 0.0
                      type: integer
                    retryCount:
                      description: How often this check has sent the workload back.
                      format: int32
                      minimum: 0.0
                      type: integer
                    state:
                      description: "`Retry` releases the quota and queues the workload again. `Rejected` deactivates it."
                      enum:
                      - Pending
                      - Ready
                      - Retry
                      - Rejected
                      type: string
                  required:
                  - name
                  - state
                  - lastTransitionTime
                  - message
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              clusterName:
                description: The worker that has taken it.
                maxLength: 256
                type: string
              conditions:
                description: "`QuotaReserved`, `Admitted`, `PodsReady`, `Evicted`, `Preempted`, `Requeued`, `Finished`. The first tells why it waits."
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nominatedClusterNames:
                description: The workers that are being considered for it.
                items:
                  maxLength: 256
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              preemptionGates:
                items:
                  description: The state of one of `spec.preemptionGates`.
                  properties:
                    lastTransitionTime:
                      description: When `position` last changed.
                      format: date-time
                      type: string
                    name:
                      maxLength: 63
                      minLength: 1
                      type: string
                    position:
                      description: A closed gate forbids preempting.
                      enum:
                      - Closed
                      - Open
                      type: string
                  required:
                  - name
                  - position
                  - lastTransitionTime
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              reclaimablePods:
                items:
                  description: How many pods of a pod set are done for good and need no quota.
                  properties:
                    count:
                      format: int32
                      minimum: 0.0
                      type: integer
                    name:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  - count
                  type: object
                maxItems: 18
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              requeueState:
                description: The wait after an eviction.
                properties:
                  count:
                    description: How often it has been made to wait.
                    format: int32
                    minimum: 0.0
                    type: integer
                  requeueAt:
                    description: When it rejoins its queue.
                    format: date-time
                    type: string
                type: object
              resourceRequests:
                items:
                  description: What all the pods of a waiting pod set need together.
                  properties:
                    name:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    resources:
                      additionalProperties:
                        pattern: >-
                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 18
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              schedulingStats:
                description: What has happened to the workload so far.
                properties:
                  evictions:
                    items:
                      description: How often it was evicted for one reason.
                      properties:
                        count:
                          format: int32
                          minimum: 0.0
                          type: integer
                        reason:
                          maxLength: 316
                          type: string
                        underlyingCause:
                          description: Narrows the reason down. May be empty.
                          maxLength: 316
                          type: string
                      required:
                      - reason
                      - underlyingCause
                      - count
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - reason
                    - underlyingCause
                    x-kubernetes-list-type: map
                type: object
              unhealthyNodes:
                items:
                  description: A failed node that had some of its pods.
                  properties:
                    name:
                      maxLength: 63
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
            x-kubernetes-validations:
            - fieldPath: .clusterName
              message: "cannot be replaced: remove it in one write and set it in the next"
              rule: "has(self.clusterName) && has(oldSelf.clusterName) ? self.clusterName == oldSelf.clusterName : true"
            - fieldPath: .nominatedClusterNames
              message: empty it when setting clusterName
              rule: "!has(self.nominatedClusterNames) || !has(self.clusterName) || self.nominatedClusterNames.size() == 0"
        type: object
        x-kubernetes-validations:
        - fieldPath: .status.admission.podSetAssignments
          message: give it one entry for each of spec.podSets
          rule: "!has(self.status) || !has(self.status.admission) || self.status.admission.podSetAssignments.size() == self.spec.podSets.size() || !has(self.status) || !has(self.status.conditions) || self.status.conditions.all(c, c.type != 'QuotaReserved' || c.status != 'True')"
        - fieldPath: .spec.queueName
          message: "cannot be changed while quota is reserved: set spec.active to false first"
          rule: "(has(self.spec.queueName) ? has(oldSelf.spec.queueName) && self.spec.queueName == oldSelf.spec.queueName : !has(oldSelf.spec.queueName)) || !has(oldSelf.status) || !has(oldSelf.status.conditions) || oldSelf.status.conditions.all(c, c.type != 'QuotaReserved' || c.status != 'True') || !has(self.status) || !has(self.status.conditions) || self.status.conditions.all(c, c.type != 'QuotaReserved' || c.status != 'True')"
        - fieldPath: .spec.priorityClassRef
          message: "while quota is reserved, only one WorkloadPriorityClass may replace another: set spec.active to false first"
          rule: "(has(self.spec.priorityClassRef) ? has(oldSelf.spec.priorityClassRef) && self.spec.priorityClassRef == oldSelf.spec.priorityClassRef : !has(oldSelf.spec.priorityClassRef)) || has(self.spec.priorityClassRef) && has(oldSelf.spec.priorityClassRef) && self.spec.priorityClassRef.kind == 'WorkloadPriorityClass' && oldSelf.spec.priorityClassRef.kind == 'WorkloadPriorityClass' || !has(oldSelf.status) || !has(oldSelf.status.conditions) || oldSelf.status.conditions.all(c, c.type != 'QuotaReserved' || c.status != 'True')"
        - fieldPath: .spec.maximumExecutionTimeSeconds
          message: "cannot be changed while the workload is admitted: set spec.active to false first"
          rule: "(has(self.spec.maximumExecutionTimeSeconds) ? has(oldSelf.spec.maximumExecutionTimeSeconds) && self.spec.maximumExecutionTimeSeconds == oldSelf.spec.maximumExecutionTimeSeconds : !has(oldSelf.spec.maximumExecutionTimeSeconds)) || !has(oldSelf.status) || !has(oldSelf.status.conditions) || oldSelf.status.conditions.all(c, c.type != 'Admitted' || c.status != 'True') || !has(self.status) || !has(self.status.conditions) || self.status.conditions.all(c, c.type != 'Admitted' || c.status != 'True')"
    selectableFields:
    - jsonPath: .status.admission.clusterQueue
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.queueName
      name: Queue
      type: string
    - jsonPath: .status.admission.clusterQueue
      name: Reserved in
      type: string
    - jsonPath: .status.conditions[?(@.type=='Admitted')].status
      name: Admitted
      type: string
    - jsonPath: .status.conditions[?(@.type=='Finished')].status
      name: Finished
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The older form of this kind. Its fields are described in v1beta2.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              active:
                default: true
                type: boolean
              maximumExecutionTimeSeconds:
                format: int32
                minimum: 1.0
                type: integer
              podSets:
                items:
                  properties:
                    count:
                      default: 1
                      format: int32
                      minimum: 0.0
                      type: integer
                    minCount:
                      format: int32
                      minimum: 1.0
                      type: integer
                    name:
                      default: main
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    template:
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    topologyRequest:
                      properties:
                        podIndexLabel:
                          maxLength: 317
                          type: string
                        podSetGroupName:
                          maxLength: 256
                          type: string
                        podSetSliceRequiredTopology:
                          maxLength: 63
                          type: string
                        podSetSliceSize:
                          format: int32
                          type: integer
                        preferred:
                          maxLength: 63
                          type: string
                        required:
                          maxLength: 63
                          type: string
                        subGroupCount:
                          format: int32
                          type: integer
                        subGroupIndexLabel:
                          maxLength: 317
                          type: string
                        unconstrained:
                          type: boolean
                      type: object
                  required:
                  - template
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .minCount
                    message: lower it to count or less
                    rule: "!has(self.minCount) || self.count >= self.minCount"
                maxItems: 18
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              priority:
                format: int32
                type: integer
              priorityClassName:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              priorityClassSource:
                default: ""
                enum:
                - kueue.x-k8s.io/workloadpriorityclass
                - scheduling.k8s.io/priorityclass
                - ""
                type: string
              queueName:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .priority
              message: set it to the value of the class in priorityClassName
              rule: has(self.priority) || !has(self.priorityClassName)
          status:
            properties:
              accumulatedPastExexcutionTimeSeconds:
                format: int32
                type: integer
              admission:
                properties:
                  clusterQueue:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  podSetAssignments:
                    items:
                      properties:
                        count:
                          format: int32
                          minimum: 0.0
                          type: integer
                        delayedTopologyRequest:
                          enum:
                          - Pending
                          - Ready
                          maxLength: 7
                          type: string
                        flavors:
                          additionalProperties:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          type: object
                        name:
                          default: main
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        resourceUsage:
                          additionalProperties:
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          type: object
                        topologyAssignment:
                          properties:
                            domains:
                              items:
                                properties:
                                  count:
                                    format: int32
                                    minimum: 1.0
                                    type: integer
                                  values:
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 16
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - count
                                - values
                                type: object
                              type: array
                            levels:
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - domains
                          - levels
                          type: object
                      type: object
                    maxItems: 18
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
                x-kubernetes-map-type: atomic
              admissionChecks:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    name:
                      maxLength: 316
                      minLength: 1
                      type: string
                    podSetUpdates:
                      items:
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                          name:
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          nodeSelector:
                            additionalProperties:
                              type: string
                            type: object
                          tolerations:
                            items:
                              properties:
                                effect:
                                  type: string
                                key:
                                  type: string
                                operator:
                                  type: string
                                tolerationSeconds:
                                  format: int64
                                  type: integer
                                value:
                                  type: string
                              type: object
                            maxItems: 8
                            type: array
                            x-kubernetes-list-type: atomic
                            x-kubernetes-validations:
                            - message: set each operator to Equal or Exists
                              rule: self.all(t, !has(t.operator) || t.operator == 'Equal' || t.operator == 'Exists')
                            - message: "a toleration has no key: give it one, or set its operator to Exists"
                              rule: self.all(t, has(t.key) || has(t.operator) && t.operator == 'Exists')
                            - message: "the operator Exists takes no value: remove the value, or use Equal"
                              rule: self.all(t, !has(t.value) || !has(t.operator) || t.operator != 'Exists')
                            - message: set each effect to NoSchedule, PreferNoSchedule or NoExecute, or omit it
                              rule: >-
                                self.all(t, !has(t.effect) || t.effect in ['NoSchedule', 'PreferNoSchedule',
                                'NoExecute'])
                            - message: "tolerationSeconds needs the effect NoExecute: set that, or remove tolerationSeconds"
                              rule: >-
                                self.all(t, !has(t.tolerationSeconds) || has(t.effect) && t.effect ==
                                'NoExecute')
                        required:
                        - name
                        type: object
                      maxItems: 18
                      type: array
                      x-kubernetes-list-type: atomic
                    requeueAfterSeconds:
                      format: int32
                      minimum: 0.0
                      type: integer
                    retryCount:
                      format: int32
                      minimum: 0.0
                      type: integer
                    state:
                      enum:
                      - Pending
                      - Ready
                      - Retry
                      - Rejected
                      type: string
                  required:
                  - name
                  - state
                  - lastTransitionTime
                  - message
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              clusterName:
                maxLength: 256
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nominatedClusterNames:
                items:
                  maxLength: 256
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              reclaimablePods:
                items:
                  properties:
                    count:
                      format: int32
                      minimum: 0.0
                      type: integer
                    name:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  - count
                  type: object
                maxItems: 18
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              requeueState:
                properties:
                  count:
                    format: int32
                    minimum: 0.0
                    type: integer
                  requeueAt:
                    format: date-time
                    type: string
                type: object
              resourceRequests:
                items:
                  properties:
                    name:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    resources:
                      additionalProperties:
                        pattern: >-
                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 18
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              schedulingStats:
                properties:
                  evictions:
                    items:
                      properties:
                        count:
                          format: int32
                          minimum: 0.0
                          type: integer
                        reason:
                          maxLength: 316
                          type: string
                        underlyingCause:
                          maxLength: 316
                          type: string
                      required:
                      - reason
                      - underlyingCause
                      - count
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - reason
                    - underlyingCause
                    x-kubernetes-list-type: map
                type: object
              unhealthyNodes:
                items:
                  properties:
                    name:
                      maxLength: 63
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
            x-kubernetes-validations:
            - fieldPath: .clusterName
              message: "cannot be replaced: remove it in one write and set it in the next"
              rule: "has(self.clusterName) && has(oldSelf.clusterName) ? self.clusterName == oldSelf.clusterName : true"
            - fieldPath: .nominatedClusterNames
              message: empty it when setting clusterName
              rule: "!has(self.nominatedClusterNames) || !has(self.clusterName) || self.nominatedClusterNames.size() == 0"
        type: object
        x-kubernetes-validations:
        - fieldPath: .status.admission.podSetAssignments
          message: give it one entry for each of spec.podSets
          rule: "!has(self.status) || !has(self.status.admission) || self.status.admission.podSetAssignments.size() == self.spec.podSets.size() || !has(self.status) || !has(self.status.conditions) || self.status.conditions.all(c, c.type != 'QuotaReserved' || c.status != 'True')"
        - fieldPath: .spec.queueName
          message: "cannot be changed while quota is reserved: set spec.active to false first"
          rule: "(has(self.spec.queueName) ? has(oldSelf.spec.queueName) && self.spec.queueName == oldSelf.spec.queueName : !has(oldSelf.spec.queueName)) || !has(oldSelf.status) || !has(oldSelf.status.conditions) || oldSelf.status.conditions.all(c, c.type != 'QuotaReserved' || c.status != 'True') || !has(self.status) || !has(self.status.conditions) || self.status.conditions.all(c, c.type != 'QuotaReserved' || c.status != 'True')"
        - fieldPath: .spec.priorityClassName
          message: "while quota is reserved, only one WorkloadPriorityClass may replace another: set spec.active to false first"
          rule: "(has(self.spec.priorityClassName) ? has(oldSelf.spec.priorityClassName) && self.spec.priorityClassName == oldSelf.spec.priorityClassName : !has(oldSelf.spec.priorityClassName)) && (has(self.spec.priorityClassSource) ? has(oldSelf.spec.priorityClassSource) && self.spec.priorityClassSource == oldSelf.spec.priorityClassSource : !has(oldSelf.spec.priorityClassSource)) || has(self.spec.priorityClassName) && self.spec.priorityClassSource == 'kueue.x-k8s.io/workloadpriorityclass' && has(oldSelf.spec.priorityClassName) && oldSelf.spec.priorityClassSource == 'kueue.x-k8s.io/workloadpriorityclass' || !has(oldSelf.status) || !has(oldSelf.status.conditions) || oldSelf.status.conditions.all(c, c.type != 'QuotaReserved' || c.status != 'True')"
        - fieldPath: .spec.maximumExecutionTimeSeconds
          message: "cannot be changed while the workload is admitted: set spec.active to false first"
          rule: "(has(self.spec.maximumExecutionTimeSeconds) ? has(oldSelf.spec.maximumExecutionTimeSeconds) && self.spec.maximumExecutionTimeSeconds == oldSelf.spec.maximumExecutionTimeSeconds : !has(oldSelf.spec.maximumExecutionTimeSeconds)) || !has(oldSelf.status) || !has(oldSelf.status.conditions) || oldSelf.status.conditions.all(c, c.type != 'Admitted' || c.status != 'True') || !has(self.status) || !has(self.status.conditions) || self.status.conditions.all(c, c.type != 'Admitted' || c.status != 'True')"
    served: true
    storage: false
    subresources:
      status: {}
