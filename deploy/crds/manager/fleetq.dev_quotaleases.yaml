# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quotaleases.fleetq.dev
spec:
  group: fleetq.dev
  names:
    kind: QuotaLease
    plural: quotaleases
    singular: quotalease
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterQueue
      name: Queue
      type: string
    - jsonPath: .spec.cohort
      name: Cohort
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.summary
      name: Taken
      type: string
    - jsonPath: .spec.notAfter
      name: Until
      type: string
    - jsonPath: .metadata.annotations.fleetq\.dev/created-by
      name: Creator
      type: string
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Lets the jobs of one ClusterQueue into the nominal quota of a cohort's other
          members, until a set time.
        properties:
          spec:
            description: >-
              Lets the jobs of one ClusterQueue into the nominal quota of a cohort's other
              members.
            properties:
              clusterQueue:
                description: Every job of this ClusterQueue is a hero while the lease is active.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: "cannot be changed: end this lease, and create another"
                  rule: self == oldSelf
              cohort:
                description: >-
                  The quota comes from this cohort and all below it. The ClusterQueue must be
                  among them.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: "cannot be changed: end this lease, and create another"
                  rule: self == oldSelf
              donors:
                description: How the loss is spread. A ClusterQueue that is not listed weighs 1.
                items:
                  description: One ClusterQueue's part in the loss.
                  properties:
                    clusterQueue:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    weight:
                      description: >-
                        It gives in proportion to this times its nominal quota. 0 exempts it. It is
                        rounded up to thousandths.
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                  required:
                  - clusterQueue
                  - weight
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - clusterQueue
                x-kubernetes-list-type: map
              limits:
                description: The most that its heroes together may take. What is not listed has no limit.
                items:
                  description: The most that may be taken of one resource in one flavor.
                  properties:
                    flavor:
                      description: The name of the ResourceFlavor.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    quantity:
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    resource:
                      maxLength: 317
                      minLength: 1
                      type: string
                  required:
                  - flavor
                  - quantity
                  - resource
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - flavor
                - resource
                x-kubernetes-list-type: map
              notAfter:
                description: When it ends. The donors may then take their quota back.
                format: date-time
                type: string
              notBefore:
                description: When it begins. At once if omitted.
                format: date-time
                nullable: true
                type: string
              reason:
                description: Why the quota is needed, in one line. The donors see it.
                maxLength: 256
                minLength: 1
                type: string
            required:
            - clusterQueue
            - cohort
            - notAfter
            - reason
            type: object
            x-kubernetes-validations:
            - fieldPath: .notAfter
              message: "the lease ends before it begins: write a time after notBefore, or remove notBefore"
              rule: "!has(self.notBefore) || self.notBefore < self.notAfter"
          status:
            description: Whether the lease is in force, and what it has taken.
            nullable: true
            properties:
              conditions:
                description: "`Active` says whether it is in force, or why not. `fleetq.dev/Warning` names what is doubtful about it."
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
              createdBy:
                description: The user who created it.
                nullable: true
                type: string
              heroes:
                description: >-
                  The first of the jobs that hold or have claimed quota under it, each as
                  `namespace/name`.
                items:
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              state:
                description: The reason of the `Active` condition.
                nullable: true
                type: string
              summary:
                description: "`taken`, in a few words."
                nullable: true
                type: string
              taken:
                description: What its heroes hold of each donor's quota.
                items:
                  description: >-
                    An amount of one donor's nominal quota. The donor is a ClusterQueue, or a
                    Cohort with quota of its own.
                  properties:
                    clusterQueue:
                      nullable: true
                      type: string
                    cohort:
                      nullable: true
                      type: string
                    flavor:
                      type: string
                    quantity:
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    resource:
                      type: string
                  required:
                  - flavor
                  - quantity
                  - resource
                  type: object
                maxItems: 2048
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        title: QuotaLease
        type: object
    served: true
    storage: true
    subresources:
      status: {}
