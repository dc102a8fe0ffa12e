# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queuepolicies.fleetq.dev
spec:
  group: fleetq.dev
  names:
    kind: QueuePolicy
    plural: queuepolicies
    singular: queuepolicy
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Settings for the ClusterQueue of the same name. The one named `default` covers
          queues without their own.
        properties:
          spec:
            description: >-
              fleetq's settings for the ClusterQueue of the same name. The one named
              `default` covers queues without their own.
            properties:
              aging:
                description: >-
                  Lifts a waiting workload in its own queue's line. That gives it no right to
                  preempt.
                nullable: true
                properties:
                  ceiling:
                    description: >-
                      The highest priority that it can reach. Keep it below any class that must
                      always be able to preempt.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  interval:
                    description: After each such wait it rises to the value of the next priority class.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration with the units h, m, s or ms, such as 90s or 1h30m
                      rule: >-
                        self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') && duration(self) >=
                        duration('0s')
                    - message: write at least 1s
                      rule: "!self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') || duration(self) >= duration('1s')"
                required:
                - ceiling
                - interval
                type: object
              allowedFailover:
                description: >-
                  What a job may choose instead, with the annotation `fleetq.dev/failover`.
                  `Fenced` if omitted.
                items:
                  description: >-
                    A job on a lost worker moves and may run twice meanwhile, moves once it has
                    surely stopped, or waits for its worker.
                  enum:
                  - Requeue
                  - Fenced
                  - Never
                  type: string
                maxItems: 3
                nullable: true
                type: array
              backfill:
                description: >-
                  Keeps a place for a blocked head of the line, and lets others pass it if they
                  cannot delay it.
                nullable: true
                type: boolean
              failover:
                description: What happens to a job whose worker is lost. `Requeue` if omitted.
                enum:
                - Requeue
                - Fenced
                - Never
                - null
                nullable: true
                type: string
              idleTimeout:
                description: >-
                  Deactivates a job once all its GPUs have been idle for this long. Its worker's
                  shim needs `--prometheus-url`.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write a duration with the units h, m, s or ms, such as 90s or 1h30m
                  rule: >-
                    self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') && duration(self) >=
                    duration('0s')
                - message: write at least 1s
                  rule: "!self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') || duration(self) >= duration('1s')"
              keepOnWorker:
                description: >-
                  How long a finished job and its pods stay on the worker, for their logs. They
                  hold no quota and no nodes.
                nullable: true
                properties:
                  failed:
                    description: After failure. 24h if omitted.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration with the units h, m, s or ms, such as 90s or 1h30m
                      rule: >-
                        self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') && duration(self) >=
                        duration('0s')
                  succeeded:
                    description: After success. Not at all if omitted.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration with the units h, m, s or ms, such as 90s or 1h30m
                      rule: >-
                        self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') && duration(self) >=
                        duration('0s')
                type: object
              maxTerminationGrace:
                description: The longest grace period that a pod gets on a worker. 10m if omitted.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write a duration with the units h, m, s or ms, such as 90s or 1h30m
                  rule: >-
                    self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') && duration(self) >=
                    duration('0s')
                - message: write at least 1s
                  rule: "!self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') || duration(self) >= duration('1s')"
              placement:
                description: "Among clusters of equal cost: the one where a job breaks up least, the emptiest, or the first. `Pack` if omitted."
                enum:
                - Pack
                - Spread
                - InOrder
                - null
                nullable: true
                type: string
              preemption:
                description: How this queue's workloads choose their victims, and what protects its own jobs.
                nullable: true
                properties:
                  budget:
                    description: Protects a job that has been preempted often.
                    nullable: true
                    properties:
                      preemptions:
                        description: How often a job may be preempted before it gets the shield.
                        format: int32
                        maximum: 2147483647.0
                        minimum: 1.0
                        type: integer
                      shield:
                        description: >-
                          For this long after each later admission, it yields only to a lender that
                          reclaims its quota.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: write a duration with the units h, m, s or ms, such as 90s or 1h30m
                          rule: >-
                            self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') && duration(self) >=
                            duration('0s')
                        - message: write at least 1s
                          rule: "!self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') || duration(self) >= duration('1s')"
                    required:
                    - preemptions
                    - shield
                    type: object
                  checkpointWait:
                    description: >-
                      A victim is asked to save its state, and is stopped when it has or when this
                      long has passed.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration with the units h, m, s or ms, such as 90s or 1h30m
                      rule: >-
                        self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') && duration(self) >=
                        duration('0s')
                  maxLostWork:
                    description: Under `LeastLostWork`, a job counts as losing at most this much. 24h if omitted.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration with the units h, m, s or ms, such as 90s or 1h30m
                      rule: >-
                        self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') && duration(self) >=
                        duration('0s')
                    - message: write at least 1s
                      rule: "!self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') || duration(self) >= duration('1s')"
                  minRuntime:
                    description: >-
                      For this long after its admission, a job yields only to a lender that reclaims
                      its quota.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration with the units h, m, s or ms, such as 90s or 1h30m
                      rule: >-
                        self.matches('^(0|([0-9.]+(ns|us|ms|s|m|h))+)$') && duration(self) >=
                        duration('0s')
                  victimOrder:
                    default: Newest
                    description: "Among victims of equal priority: the one admitted last, or the one with the fewest GPU-seconds since it last saved."
                    enum:
                    - Newest
                    - LeastLostWork
                    type: string
                type: object
              requireCheckpointToBorrow:
                description: >-
                  A job without the annotation `fleetq.dev/checkpoint-interval` gets nominal
                  quota only.
                nullable: true
                type: boolean
            type: object
          status:
            description: Empty unless something is wrong.
            nullable: true
            properties:
              conditions:
                description: "`fleetq.dev/Invalid` names what the manager cannot read."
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
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: QueuePolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
