# Generated from the types in crds/. To update: FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: heartbeats.fleetq.dev
spec:
  group: fleetq.dev
  names:
    kind: Heartbeat
    plural: heartbeats
    singular: heartbeat
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.beat
      name: Beat
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The shim's sign of life, or a manager's echo of it. Internal to fleetq.
        properties:
          spec:
            description: The shim's sign of life, or a manager's echo of it. Internal to fleetq.
            properties:
              beat:
                description: >-
                  When the shim issued this beat, in Unix milliseconds on the worker's clock. The
                  shim's own only grows.
                format: int64
                type: integer
              createsNamespaces:
                description: Whether the shim creates a job's namespace if that is missing.
                type: boolean
              echo:
                description: >-
                  Set where this is not the shim's Heartbeat, but a manager's word that it has
                  read `beat`.
                nullable: true
                properties:
                  cluster:
                    description: >-
                      This worker's name on that manager. Under another name it may be reached over
                      another link.
                    type: string
                  manager:
                    description: The UID of the manager cluster's `kube-system` namespace.
                    type: string
                  timeoutSeconds:
                    description: That manager's `workerLostTimeout`, which tells the shim how often to beat.
                    format: int64
                    type: integer
                required:
                - cluster
                - manager
                - timeoutSeconds
                type: object
              ended:
                description: >-
                  Assignments that were deleted before they were final, and of which no pod can
                  run any more.
                items:
                  type: string
                type: array
              kinds:
                description: >-
                  The kinds of job that this worker runs, each as `apiVersion/kind`. A worker
                  that names none is offered all.
                items:
                  type: string
                type: array
              lapsed:
                description: >-
                  Fenced Assignments whose permission has lapsed, until their job or their status
                  shows that. For the next shim.
                items:
                  type: string
                type: array
            required:
            - beat
            type: object
        required:
        - spec
        title: Heartbeat
        type: object
    served: true
    storage: true
