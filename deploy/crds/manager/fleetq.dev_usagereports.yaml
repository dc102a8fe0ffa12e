# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: usagereports.fleetq.dev
spec:
  group: fleetq.dev
  names:
    kind: UsageReport
    plural: usagereports
    singular: usagereport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterQueue
      name: Queue
      type: string
    - jsonPath: .spec.day
      name: Day
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          What one ClusterQueue has used in one day. The manager writes it, and `kubectl
          fleetq report` reads it.
        properties:
          spec:
            description: What one ClusterQueue has used in one day. The manager writes it.
            properties:
              byPriorityClass:
                additionalProperties:
                  format: uint64
                  minimum: 0.0
                  type: integer
                default: {}
                description: >-
                  The allocated GPU-milliseconds by priority class. Jobs without one are under
                  `(none)`.
                type: object
              clusterQueue:
                type: string
              countedUntil:
                description: Unix milliseconds. The next manager counts on from here.
                format: uint64
                minimum: 0.0
                type: integer
              day:
                description: In UTC, such as `2027-01-04`.
                type: string
              gpuMillis:
                default:
                  allocated: 0
                  borrowed: 0
                  idle: 0
                  lost: 0
                  measured: 0
                  unusedNominal: 0
                description: GPUs times milliseconds.
                properties:
                  allocated:
                    default: 0
                    description: Held by jobs, from their admission until they have stopped.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  borrowed:
                    default: 0
                    description: The part of `allocated` above the nominal quota.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  idle:
                    default: 0
                    description: The part of `measured` in which a GPU did nothing.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  lost:
                    default: 0
                    description: What preempted jobs had not saved.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  measured:
                    default: 0
                    description: The part of `allocated` for which a worker's Prometheus knew the GPUs' use.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  unusedNominal:
                    default: 0
                    description: >-
                      Nominal quota that the queue's own jobs did not hold, whether or not others
                      borrowed it.
                    format: uint64
                    minimum: 0.0
                    type: integer
                type: object
              hourly:
                default: []
                description: The allocated GPU-milliseconds of each hour so far.
                items:
                  format: uint64
                  minimum: 0.0
                  type: integer
                type: array
              preemptions:
                default: 0
                description: How often its running jobs were preempted.
                format: uint64
                minimum: 0.0
                type: integer
              queueTime:
                default:
                  counts: []
                  longestMillis: 0
                  sumMillis: 0
                description: From a job's creation, or its eviction, to its admission.
                properties:
                  counts:
                    default: []
                    description: >-
                      Of up to 1, 2, 5, 10, 20 and 30 s; 1, 2, 5, 10, 20 and 30 minutes; 1, 2, 4, 8,
                      24 and 72 hours; and longer.
                    items:
                      format: uint64
                      minimum: 0.0
                      type: integer
                    type: array
                  longestMillis:
                    default: 0
                    format: uint64
                    minimum: 0.0
                    type: integer
                  sumMillis:
                    default: 0
                    format: uint64
                    minimum: 0.0
                    type: integer
                type: object
              reclaimLatency:
                default:
                  counts: []
                  longestMillis: 0
                  sumMillis: 0
                description: From a job's claim to quota that others had borrowed, to its admission.
                properties:
                  counts:
                    default: []
                    description: >-
                      Of up to 1, 2, 5, 10, 20 and 30 s; 1, 2, 5, 10, 20 and 30 minutes; 1, 2, 4, 8,
                      24 and 72 hours; and longer.
                    items:
                      format: uint64
                      minimum: 0.0
                      type: integer
                    type: array
                  longestMillis:
                    default: 0
                    format: uint64
                    minimum: 0.0
                    type: integer
                  sumMillis:
                    default: 0
                    format: uint64
                    minimum: 0.0
                    type: integer
                type: object
            required:
            - clusterQueue
            - countedUntil
            - day
            type: object
        required:
        - spec
        title: UsageReport
        type: object
    served: true
    storage: true
