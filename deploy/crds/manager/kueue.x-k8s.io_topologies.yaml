# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topologies.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Topology
    listKind: TopologyList
    plural: topologies
    shortNames:
    - topo
    singular: topology
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: The node labels that describe a data centre's layout.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The levels of the layout.
            properties:
              levels:
                description: From the widest, such as a block, to the narrowest, such as a host.
                items:
                  description: One level of the layout.
                  properties:
                    nodeLabel:
                      description: The label whose value tells in which domain of this level a node is.
                      maxLength: 316
                      minLength: 1
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - nodeLabel
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: "cannot be changed: create another Topology"
                  rule: self == oldSelf
                - message: list each nodeLabel once
                  rule: self.all(a, self.exists_one(b, a.nodeLabel == b.nodeLabel))
                - message: move kubernetes.io/hostname to the end
                  rule: >-
                    self.all(level, level.nodeLabel != 'kubernetes.io/hostname' || level ==
                    self[self.size() - 1])
            required:
            - levels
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
              levels:
                items:
                  properties:
                    nodeLabel:
                      maxLength: 316
                      minLength: 1
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - nodeLabel
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: "cannot be changed: create another Topology"
                  rule: self == oldSelf
                - message: list each nodeLabel once
                  rule: self.all(a, self.exists_one(b, a.nodeLabel == b.nodeLabel))
                - message: move kubernetes.io/hostname to the end
                  rule: >-
                    self.all(level, level.nodeLabel != 'kubernetes.io/hostname' || level ==
                    self[self.size() - 1])
            required:
            - levels
            type: object
        type: object
    served: true
    storage: false
