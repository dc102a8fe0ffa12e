# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workerpolicies.fleetq.dev
spec:
  group: fleetq.dev
  names:
    kind: WorkerPolicy
    plural: workerpolicies
    singular: workerpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.stopPolicy
      name: Stop policy
      type: string
    - jsonPath: .spec.cost
      name: Cost
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Settings for the MultiKueueCluster of the same name.
        properties:
          spec:
            description: fleetq's settings for the MultiKueueCluster of the same name.
            properties:
              autoscaling:
                description: When no cluster has room for a job, this one's autoscaler is asked for nodes.
                nullable: true
                properties:
                  limits:
                    description: >-
                      No request takes the jobs on this worker past these. If there are any, only
                      their flavors grow.
                    items:
                      description: The most that jobs may hold of one resource in one flavor.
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
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - flavor
                    - resource
                    x-kubernetes-list-type: map
                  provisioningRequestConfig:
                    description: The name of a ProvisioningRequestConfig on the manager cluster.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  timeout:
                    description: How long a job waits for its nodes before it tries elsewhere. 30m if omitted.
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
                required:
                - provisioningRequestConfig
                type: object
              cost:
                description: Cheaper clusters fill first. Only the order counts. 0 if omitted.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                nullable: true
                type: integer
              stopPolicy:
                description: "`Hold` sends it no new jobs. `HoldAndDrain` also moves those that it has."
                enum:
                - None
                - Hold
                - HoldAndDrain
                - null
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: WorkerPolicy
        type: object
    served: true
    storage: true
