# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceflavors.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: ResourceFlavor
    listKind: ResourceFlavorList
    plural: resourceflavors
    shortNames:
    - flavor
    - flavors
    - rf
    singular: resourceflavor
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A class of nodes that has its own quota, such as one model of GPU.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which nodes belong to the flavor, and who may use them.
            properties:
              nodeLabels:
                additionalProperties:
                  type: string
                description: >-
                  The labels of its nodes. They are added to the node selector of pods that get
                  this flavor.
                maxProperties: 8
                type: object
                x-kubernetes-map-type: atomic
              nodeTaints:
                description: >-
                  A pod set gets this flavor only if it tolerates those with the effect
                  `NoSchedule` or `NoExecute`.
                items:
                  properties:
                    effect:
                      type: string
                    key:
                      type: string
                    timeAdded:
                      format: date-time
                      type: string
                    value:
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: set each effect to NoSchedule, PreferNoSchedule or NoExecute
                  rule: self.all(t, t.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute'])
              tolerations:
                description: Added to pods that get this flavor.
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
              topologyName:
                description: The Topology of its nodes.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .nodeLabels
              message: "a flavor with topologyName needs a node label: add one"
              rule: "!has(self.topologyName) || has(self.nodeLabels) && size(self.nodeLabels) > 0"
            - fieldPath: .topologyName
              message: "cannot be changed once topologyName is set: create another ResourceFlavor"
              rule: "!has(oldSelf.topologyName) || (has(self.topologyName) ? has(oldSelf.topologyName) && self.topologyName == oldSelf.topologyName : !has(oldSelf.topologyName))"
            - fieldPath: .nodeLabels
              message: "cannot be changed once topologyName is set: create another ResourceFlavor"
              rule: "!has(oldSelf.topologyName) || (has(self.nodeLabels) ? has(oldSelf.nodeLabels) && self.nodeLabels == oldSelf.nodeLabels : !has(oldSelf.nodeLabels))"
            - fieldPath: .tolerations
              message: "cannot be changed once topologyName is set: create another ResourceFlavor"
              rule: "!has(oldSelf.topologyName) || (has(self.tolerations) ? has(oldSelf.tolerations) && self.tolerations == oldSelf.tolerations : !has(oldSelf.tolerations))"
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
              nodeLabels:
                additionalProperties:
                  type: string
                maxProperties: 8
                type: object
                x-kubernetes-map-type: atomic
              nodeTaints:
                items:
                  properties:
                    effect:
                      type: string
                    key:
                      type: string
                    timeAdded:
                      format: date-time
                      type: string
                    value:
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: set each effect to NoSchedule, PreferNoSchedule or NoExecute
                  rule: self.all(t, t.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute'])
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
              topologyName:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .nodeLabels
              message: "a flavor with topologyName needs a node label: add one"
              rule: "!has(self.topologyName) || has(self.nodeLabels) && size(self.nodeLabels) > 0"
            - fieldPath: .topologyName
              message: "cannot be changed once topologyName is set: create another ResourceFlavor"
              rule: "!has(oldSelf.topologyName) || (has(self.topologyName) ? has(oldSelf.topologyName) && self.topologyName == oldSelf.topologyName : !has(oldSelf.topologyName))"
            - fieldPath: .nodeLabels
              message: "cannot be changed once topologyName is set: create another ResourceFlavor"
              rule: "!has(oldSelf.topologyName) || (has(self.nodeLabels) ? has(oldSelf.nodeLabels) && self.nodeLabels == oldSelf.nodeLabels : !has(oldSelf.nodeLabels))"
            - fieldPath: .tolerations
              message: "cannot be changed once topologyName is set: create another ResourceFlavor"
              rule: "!has(oldSelf.topologyName) || (has(self.tolerations) ? has(oldSelf.tolerations) && self.tolerations == oldSelf.tolerations : !has(oldSelf.tolerations))"
        type: object
    served: true
    storage: false
