# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    fleetq.dev/converted: "true"
  name: multikueueconfigs.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: MultiKueueConfig
    listKind: MultiKueueConfigList
    plural: multikueueconfigs
    shortNames:
    - mkconf
    singular: multikueueconfig
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: The worker clusters to which an AdmissionCheck dispatches.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The set of workers.
            properties:
              clusters:
                description: Names of MultiKueueClusters. Kueue's own CRD takes 20.
                items:
                  maxLength: 256
                  type: string
                maxItems: 128
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: list each cluster once
                  rule: self.all(a, self.exists_one(b, a == b))
              quotaManagement:
                description: Who sets the quota on the manager. fleetq treats `Automated` as `Manual`.
                enum:
                - Manual
                - Automated
                type: string
            required:
            - clusters
            type: object
        type: object
    served: true
    storage: true
  - deprecated: true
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
              clusters:
                items:
                  maxLength: 256
                  type: string
                maxItems: 128
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: list each cluster once
                  rule: self.all(a, self.exists_one(b, a == b))
            required:
            - clusters
            type: object
        type: object
    served: true
    storage: false
