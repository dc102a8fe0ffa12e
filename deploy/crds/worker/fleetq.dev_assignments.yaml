# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: assignments.fleetq.dev
spec:
  group: fleetq.dev
  names:
    kind: Assignment
    plural: assignments
    singular: assignment
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.job.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.job.name
      name: Job
      type: string
    - jsonPath: .spec.desired
      name: Desired
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "One attempt of one workload. Internal to fleetq: the manager writes it and the shim carries it out."
        properties:
          spec:
            description: "One attempt of one workload. Internal to fleetq: the manager writes it and the shim carries it out."
            properties:
              adopts:
                description: |-
                  Start nothing, and take over the copy of the job that MultiKueue has left here. There is no manifest then, and
                  `podSets` is empty.
                type: boolean
              attempt:
                description: Grows with every attempt of a job.
                format: int64
                type: integer
              beat:
                description: >-
                  The last beat that the manager had read from this worker when it wrote the
                  Assignment.
                format: int64
                type: integer
              charge:
                description: >-
                  The quota that this attempt holds, so that it stays charged even if its
                  Workload is gone.
                properties:
                  clusterQueue:
                    type: string
                  usage:
                    items:
                      description: An amount of one resource in one flavor.
                      properties:
                        amount:
                          description: Thousandths of a core for `cpu`, units for everything else.
                          format: int64
                          type: integer
                        flavor:
                          type: string
                        resource:
                          type: string
                      required:
                      - amount
                      - flavor
                      - resource
                      type: object
                    type: array
                required:
                - clusterQueue
                - usage
                type: object
              cluster:
                description: This worker's name on that manager.
                type: string
              desired:
                description: What the manager wants of this attempt. Nothing follows `Stop`.
                enum:
                - Hold
                - Run
                - Checkpoint
                - Stop
                type: string
              failover:
                default: Requeue
                description: >-
                  If `Fenced`, the shim stops the job once `beat`, and every beat echoed since,
                  is older than the timeout.
                enum:
                - Requeue
                - Fenced
                - Never
                type: string
              graceSeconds:
                description: >-
                  No pod of the job gets a longer termination grace period. Anything below 1
                  counts as 1.
                format: int64
                type: integer
              job:
                description: The job on the manager cluster. Its copy here has the same namespace and name.
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                  uid:
                    type: string
                required:
                - apiVersion
                - kind
                - name
                - namespace
                - uid
                type: object
              manager:
                description: "The manager cluster that wrote this: the UID of its `kube-system` namespace."
                type: string
              manifest:
                description: The job as JSON text, which the API server stores without walking or pruning it.
                type: string
              part:
                description: "If the gang is split over several clusters: which of its pods the manifest and the placement are for."
                nullable: true
                properties:
                  index:
                    description: From 0.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  parts:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  pods:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  rankOffset:
                    description: The rank of its first pod in the whole gang.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  worldSize:
                    description: The pods of all parts.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - index
                - parts
                - pods
                - rankOffset
                - worldSize
                type: object
              podSets:
                description: Where the pods go, one entry for each pod set of the job.
                items:
                  description: The nodes booked for one pod set.
                  properties:
                    name:
                      type: string
                    nodes:
                      description: "In rank order: the first node takes the lowest ranks."
                      items:
                        description: Room for some pods on one node.
                        properties:
                          name:
                            type: string
                          pods:
                            format: uint32
                            minimum: 0.0
                            type: integer
                        required:
                        - name
                        - pods
                        type: object
                      type: array
                    ranked:
                      description: >-
                        Whether a pod waits for the node of its rank, and does not take another's place
                        that happens to be free.
                      type: boolean
                    requests:
                      additionalProperties:
                        format: int64
                        type: integer
                      description: What is booked for each pod, besides one of the node's pod slots.
                      type: object
                  required:
                  - name
                  - nodes
                  - requests
                  type: object
                type: array
              provisioning:
                description: >-
                  If its nodes come from this cluster's autoscaler. On hold it then has no
                  `podSets`.
                nullable: true
                properties:
                  className:
                    type: string
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: "With the order to run: those labels, as the shim reported them. The pods get them as a node selector."
                    type: object
                  parameters:
                    additionalProperties:
                      type: string
                    type: object
                  podSets:
                    description: The pod sets that it is for, and whose pods consume it.
                    items:
                      type: string
                    type: array
                  selectorDetails:
                    additionalProperties:
                      type: string
                    description: "By node label: the entry of the request's `provisioningClassDetails` that holds its value."
                    type: object
                required:
                - className
                - podSets
                type: object
              replaces:
                description: "On hold: the Assignments that are to stop, whose room and ResourceQuota this one may count on."
                items:
                  type: string
                type: array
              timeoutSeconds:
                description: >-
                  The shim refuses the Assignment if `beat` is older than this when it first sees
                  that it is to run.
                format: int64
                type: integer
              workload:
                description: The name of the job's Workload on the manager cluster.
                type: string
            required:
            - attempt
            - beat
            - charge
            - cluster
            - desired
            - graceSeconds
            - job
            - manager
            - manifest
            - podSets
            - timeoutSeconds
            - workload
            type: object
            x-kubernetes-map-type: atomic
          status:
            description: What became of an attempt.
            nullable: true
            properties:
              admittedRequests:
                additionalProperties:
                  additionalProperties:
                    format: int64
                    type: integer
                  type: object
                description: "With a refusal for lack of room, by pod set: the requests that admission here raises above what was booked."
                type: object
              endedAt:
                description: "With a final phase, if it had a job: when the shim saw its end, in Unix milliseconds on the worker's clock."
                format: int64
                nullable: true
                type: integer
              failedNodes:
                description: >-
                  Booked nodes that are gone or on which a pod has stayed unschedulable, and
                  those that have been replaced.
                items:
                  type: string
                type: array
              gpus:
                description: While it runs, if the shim has a Prometheus that knows any of its pods.
                nullable: true
                properties:
                  idle:
                    description: How many of those did nothing.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  idleSince:
                    description: >-
                      Since when every pod has been measured and no GPU has done anything, as a beat
                      gives the time.
                    format: int64
                    nullable: true
                    type: integer
                  measured:
                    description: How many are known of.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - idle
                - measured
                type: object
              jobStatus:
                description: The status of the job here, as JSON text.
                nullable: true
                type: string
              jobUID:
                description: The UID of the job here. An accepted Assignment without one is on hold.
                nullable: true
                type: string
              lastCheckpoint:
                description: >-
                  When the shim last saw the job save its state, in Unix milliseconds on the
                  worker's clock.
                format: int64
                nullable: true
                type: integer
              message:
                description: >-
                  The same for people. For a failure it has the exit code, the reason and the
                  node.
                nullable: true
                type: string
              phase:
                description: |-
                  Absent until the shim has judged the Assignment, and from the end of a hold until the job exists. Phases may be
                  skipped, and a final one never changes.
                enum:
                - Accepted
                - Running
                - Refused
                - Succeeded
                - Failed
                - Stopped
                - Fenced
                - null
                nullable: true
                type: string
              podSets:
                description: "For an adopted job: where its pods are. This is booked in place of `spec.podSets`."
                items:
                  description: The nodes booked for one pod set.
                  properties:
                    name:
                      type: string
                    nodes:
                      description: "In rank order: the first node takes the lowest ranks."
                      items:
                        description: Room for some pods on one node.
                        properties:
                          name:
                            type: string
                          pods:
                            format: uint32
                            minimum: 0.0
                            type: integer
                        required:
                        - name
                        - pods
                        type: object
                      type: array
                    ranked:
                      description: >-
                        Whether a pod waits for the node of its rank, and does not take another's place
                        that happens to be free.
                      type: boolean
                    requests:
                      additionalProperties:
                        format: int64
                        type: integer
                      description: What is booked for each pod, besides one of the node's pod slots.
                      type: object
                  required:
                  - name
                  - nodes
                  - requests
                  type: object
                type: array
              podsReady:
                description: Whether every pod that the job needs is ready or has succeeded.
                type: boolean
              provisioned:
                description: "On hold: set once the ProvisioningRequest is `Provisioned`."
                nullable: true
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels that `spec.provisioning.selectorDetails` asks for.
                    type: object
                type: object
              reason:
                description: One word for why it was refused, stopped or failed.
                nullable: true
                type: string
              reclaimed:
                additionalProperties:
                  items:
                    description: Room for some pods on one node.
                    properties:
                      name:
                        type: string
                      pods:
                        format: uint32
                        minimum: 0.0
                        type: integer
                    required:
                    - name
                    - pods
                    type: object
                  type: array
                description: "By pod set: booked room that the job will not need again, and that is free for others. It only grows."
                type: object
              saved:
                description: Whether the job has saved its state since `spec.desired` became `Checkpoint`.
                type: boolean
              saves:
                description: "For a part of a gang: whether any of its running pods reports saves, so that the gang must wait for this part."
                type: boolean
              troubles:
                description: "What keeps pods from running now: one entry for each reason."
                items:
                  description: Something that keeps pods from running, such as an image that cannot be pulled.
                  properties:
                    message:
                      description: Names one affected pod and its node.
                      type: string
                    reason:
                      description: "One word, as Kubernetes gives it: `ImagePullBackOff`, `CrashLoopBackOff`, `Unschedulable`."
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: Assignment
        type: object
    served: true
    storage: true
    subresources:
      status: {}
