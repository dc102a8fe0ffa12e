# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadpriorityclasses.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: WorkloadPriorityClass
    listKind: WorkloadPriorityClassList
    plural: workloadpriorityclasses
    shortNames:
    - wpc
    singular: workloadpriorityclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .value
      name: Value
      type: integer
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          A priority in the queue that leaves the pods' own priority alone. Jobs name it
          in `kueue.x-k8s.io/priority-class`.
        properties:
          apiVersion:
            type: string
          description:
            description: Tells users when to choose this class.
            maxLength: 2048
            type: string
          kind:
            type: string
          metadata:
            type: object
          value:
            description: Higher values go first.
            format: int32
            type: integer
        required:
        - value
        type: object
    served: true
    storage: true
  - additionalPrinterColumns:
    - jsonPath: .value
      name: Value
      type: integer
    deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The older form of this kind. Its fields are described in v1beta2.
        properties:
          apiVersion:
            type: string
          description:
            maxLength: 2048
            type: string
          kind:
            type: string
          metadata:
            type: object
          value:
            format: int32
            type: integer
        required:
        - value
        type: object
    served: true
    storage: false
