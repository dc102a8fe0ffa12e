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
