# Each case creates its first write and merge-patches the others in, those with a `status` through that subresource.
# The API server must accept them all, or else refuse the last one with a message that contains `refused`.

ClusterQueue:
- writes: [&quota {spec: {cohortName: org, resourceGroups: [{coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 8, borrowingLimit: 500m}]}]}]}}]
- writes: [*quota, {spec: {cohortName: null}}]
  refused: "spec.cohortName: Invalid value"
- writes: [{spec: {resourceGroups: [{coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 8GB}]}]}]}}]
  refused: spec.resourceGroups[0].flavors[0].resources[0].nominalQuota
- writes: [{spec: {resourceGroups: [{coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: true}]}]}]}}]
  refused: spec.resourceGroups[0].flavors[0].resources[0].nominalQuota
- writes: [{spec: {resourceGroups: [{coveredResources: [cpu, memory], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 8}]}]}]}}]
  refused: spec.resourceGroups[0].flavors
- writes: [{spec: {queueingStrategy: FIFO}}]
  refused: spec.queueingStrategy
- writes: [{spec: {flavorFungibility: {whenCanBorrow: TryNextFlavor, preference: PreemptionOverBorrowing}}}]
- writes: [{spec: {flavorFungibility: {preference: PreemptionOverBorrowing}}}]
  refused: spec.flavorFungibility.preference
- writes: [{spec: {preemption: {reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority}}}}]
- writes: [{spec: {preemption: {borrowWithinCohort: {policy: LowerPriority}}}}]
  refused: spec.preemption.borrowWithinCohort
- writes: [{spec: {admissionChecksStrategy: {admissionChecks: [{name: twice}, {name: twice}]}}}]
  refused: spec.admissionChecksStrategy.admissionChecks[1]

Cohort:
- writes: [{}]
- writes: [{spec: {parentName: Not_A_Name}}]
  refused: spec.parentName

LocalQueue:
- writes: [{spec: {clusterQueue: first}}, {spec: {stopPolicy: Hold}}]
- writes: [{spec: {clusterQueue: first}}, {spec: {clusterQueue: second}}]
  refused: spec.clusterQueue

AdmissionCheck:
- writes: [{spec: {}}]
  refused: spec.controllerName
- writes: [{spec: {controllerName: first}}, {spec: {controllerName: second}}]
  refused: spec.controllerName

ResourceFlavor:
- writes: [{}, {spec: {nodeLabels: {gpu: h100}}}]
- writes: [{spec: {nodeTaints: [{key: spot, effect: NoSchedule}], tolerations: [{operator: Exists}, {key: a, value: b}, {key: a, effect: NoExecute, tolerationSeconds: 5}]}}]
- writes: [{spec: {nodeTaints: [{key: spot, effect: Never}]}}]
  refused: spec.nodeTaints
- writes: [{spec: {tolerations: [{value: keyless}]}}]
  refused: spec.tolerations
- writes: [{spec: {tolerations: [{key: a, operator: In}]}}]
  refused: spec.tolerations
- writes: [{spec: {tolerations: [{key: a, operator: Exists, value: b}]}}]
  refused: spec.tolerations
- writes: [{spec: {tolerations: [{key: a, effect: Never}]}}]
  refused: spec.tolerations
- writes: [{spec: {tolerations: [{key: a, tolerationSeconds: 5}]}}]
  refused: spec.tolerations
- writes: [{spec: {topologyName: racks}}]
  refused: spec.nodeLabels
- writes: [&racked {spec: {topologyName: racks, nodeLabels: {gpu: h100}}}, {spec: {nodeTaints: [{key: spot, effect: NoSchedule}]}}]
- writes: [*racked, {spec: {nodeLabels: {gpu: a100}}}]
  refused: spec.nodeLabels
- writes: [*racked, {spec: {tolerations: [{key: a}]}}]
  refused: spec.tolerations
- writes: [*racked, {spec: {topologyName: null}}]
  refused: spec.topologyName

Topology:
- writes: [&levels {spec: {levels: [{nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}]
- writes: [*levels, {spec: {levels: [{nodeLabel: rack}]}}]
  refused: spec.levels
- writes: [{spec: {levels: [{nodeLabel: rack}, {nodeLabel: rack}]}}]
  refused: spec.levels
- writes: [{spec: {levels: [{nodeLabel: kubernetes.io/hostname}, {nodeLabel: rack}]}}]
  refused: spec.levels

MultiKueueConfig:
- writes: [{spec: {clusters: [east, west]}}]
- writes: [{spec: {clusters: [east, west, east]}}]
  refused: spec.clusters
- writes: [{spec: {clusters: []}}]
  refused: spec.clusters

MultiKueueCluster:
- writes: [{spec: {clusterSource: {clusterProfileRef: {name: east}}}}]
- writes: [{spec: {clusterSource: {}}}]
  refused: spec.clusterSource
- writes: [{spec: {clusterSource: {kubeConfig: {location: east}, clusterProfileRef: {name: east}}}}]
  refused: spec.clusterSource

WorkloadPriorityClass:
- writes: [{value: 2147483647}]
- writes: [{description: no value}]
  refused: "value: Required value"

ProvisioningRequestConfig:
- writes: [{spec: {provisioningClassName: queued, managedResources: [cpu, cpu]}}]
  refused: spec.managedResources[1]

QueuePolicy:
- writes:
  - spec:
      aging: {interval: 1h, ceiling: -5}
      backfill: true
      preemption: {victimOrder: LeastLostWork, minRuntime: 0s, budget: {preemptions: 3, shield: 2h}, checkpointWait: 5m, maxLostWork: 2h}
      maxTerminationGrace: 1s
      requireCheckpointToBorrow: true
- writes: [{spec: {aging: {interval: 1h}}}]
  refused: "spec.aging.ceiling: Required value"
- writes: [{spec: {aging: {interval: 1h, ceiling: 2147483648}}}]
  refused: spec.aging.ceiling
- writes: [{spec: {aging: {interval: 0s, ceiling: 1}}}]
  refused: write at least 1s
- writes: [{spec: {aging: {interval: 1d, ceiling: 1}}}]
  refused: write a duration with the units
- writes: [{spec: {preemption: {victimOrder: Oldest}}}]
  refused: 'supported values: "Newest", "LeastLostWork"'
- writes: [{spec: {preemption: {minRuntime: 600}}}]
  refused: spec.preemption.minRuntime
- writes: [{spec: {preemption: {checkpointWait: -1m}}}]
  refused: spec.preemption.checkpointWait
- writes: [{spec: {preemption: {maxLostWork: "0"}}}]
  refused: spec.preemption.maxLostWork
- writes: [{spec: {preemption: {budget: {preemptions: 0, shield: 1h}}}}]
  refused: spec.preemption.budget.preemptions
- writes: [{spec: {preemption: {budget: {preemptions: 1}}}}]
  refused: "spec.preemption.budget.shield: Required value"
- writes: [{spec: {maxTerminationGrace: 500ms}}]
  refused: spec.maxTerminationGrace
- writes: [{spec: {keepOnWorker: {succeeded: "0", failed: 1h30m}}}]
- writes: [{spec: {keepOnWorker: {failed: 1d}}}]
  refused: spec.keepOnWorker.failed
- writes: [{spec: {keepOnWorker: {succeeded: -5m}}}]
  refused: spec.keepOnWorker.succeeded
- writes: [{spec: {keepOnWorker: {failed: 9999999999h}}}]
  refused: spec.keepOnWorker.failed

Workload:
- writes:
  - &waiting
    spec:
      queueName: team
      priority: 1
      priorityClassRef: {group: kueue.x-k8s.io, kind: WorkloadPriorityClass, name: low}
      podSets: [{template: {}}]
  - &pod-class {spec: {priorityClassRef: {group: scheduling.k8s.io, kind: PriorityClass}}}
  - {spec: {queueName: other, maximumExecutionTimeSeconds: 60}}
- writes:
  - *waiting
  - &admitted
    status:
      admission: {clusterQueue: team, podSetAssignments: [{count: 1}]}
      conditions:
      - {type: QuotaReserved, status: "True", reason: QuotaReserved, message: "", lastTransitionTime: "2027-01-01T00:00:00Z"}
      - {type: Admitted, status: "True", reason: Admitted, message: "", lastTransitionTime: "2027-01-01T00:00:00Z"}
  - {spec: {active: false, priority: 2, priorityClassRef: {name: high}}}
  - {status: {admission: null, conditions: null}}
  - {spec: {queueName: other}}
- writes: [*waiting, *admitted, {spec: {queueName: other}}]
  refused: spec.queueName
- writes: [*waiting, *admitted, {spec: {queueName: null}}]
  refused: spec.queueName
- writes: [*waiting, *admitted, *pod-class]
  refused: spec.priorityClassRef
- writes: [*waiting, *admitted, {spec: {priorityClassRef: null}}]
  refused: spec.priorityClassRef
- writes: [*waiting, *pod-class, *admitted, {spec: {priorityClassRef: {name: high}}}]
  refused: spec.priorityClassRef
- writes: [*waiting, *admitted, {spec: {maximumExecutionTimeSeconds: 60}}]
  refused: spec.maximumExecutionTimeSeconds
- writes: [*waiting, *admitted, {spec: {podSets: [{template: {}}, {name: second, template: {}}]}}]
  refused: status.admission.podSetAssignments
- writes: [*waiting, {spec: {priority: null}}]
  refused: spec.priority
- writes: [*waiting, {spec: {priorityClassRef: {kind: PriorityClass}}}]
  refused: spec.priorityClassRef.kind
- writes: [{spec: {podSets: [{template: {}, count: 0}]}}]
- writes: [{spec: {podSets: [{template: {}, count: -1}]}}]
  refused: spec.podSets[0].count
- writes: [{spec: {podSets: [{template: {}, count: 2, minCount: 3}]}}]
  refused: spec.podSets[0].minCount
- writes: [{spec: {podSets: [{template: text}]}}]
  refused: spec.podSets[0].template
- writes: [*waiting, {status: {clusterName: east}}, {status: {clusterName: null}}, {status: {clusterName: west}}]
- writes: [*waiting, {status: {clusterName: east}}, {status: {clusterName: west}}]
  refused: status.clusterName
- writes: [*waiting, {status: {clusterName: east, nominatedClusterNames: [east]}}]
  refused: status.nominatedClusterNames
- writes: [*waiting, {status: {admission: {podSetAssignments: [{topologyAssignment: {levels: [rack], slices: [{domainCount: 2, podCounts: {individual: [4, 2]}, valuesPerLevel: [{individual: {roots: [a, b]}}]}]}}]}}}]
- writes: [*waiting, {status: {admission: {podSetAssignments: [{topologyAssignment: {levels: [block, rack], slices: [{domainCount: 1, podCounts: {universal: 1}, valuesPerLevel: [{universal: a}]}]}}]}}}]
  refused: "topologyAssignment.slices: Invalid value"
- writes: [*waiting, {status: {admission: {podSetAssignments: [{topologyAssignment: {levels: [rack], slices: [{domainCount: 2, podCounts: {individual: [4]}, valuesPerLevel: [{universal: a}]}]}}]}}}]
  refused: slices[0].podCounts
- writes: [*waiting, {status: {admission: {podSetAssignments: [{topologyAssignment: {levels: [rack], slices: [{domainCount: 2, podCounts: {universal: 1}, valuesPerLevel: [{individual: {roots: [a]}}]}]}}]}}}]
  refused: slices[0].valuesPerLevel
- writes: [*waiting, {status: {admission: {podSetAssignments: [{topologyAssignment: {levels: [rack], slices: [{domainCount: 1, podCounts: {universal: 1}, valuesPerLevel: [{}]}]}}]}}}]
  refused: slices[0].valuesPerLevel[0]

QuotaLease:
- writes: [&lease {spec: {clusterQueue: hero, cohort: org, reason: launch, notAfter: "2027-01-11T08:00:00Z"}}, {spec: {notBefore: "2027-01-11T08:30:00+01:00"}}]
- writes: [{spec: {clusterQueue: hero, cohort: org, reason: launch, notBefore: null, notAfter: "2027-01-11T08:00:00Z"}}]
- writes: [*lease, {spec: {notAfter: null}}]
  refused: "spec.notAfter: Required value"
- writes: [*lease, {spec: {notBefore: "2027-01-11T08:00:00Z"}}]
  refused: the lease ends before it begins
- writes: [*lease, {spec: {clusterQueue: other}}]
  refused: spec.clusterQueue
- writes: [*lease, {spec: {donors: [{clusterQueue: a, weight: 0}, {clusterQueue: a, weight: 1}]}}]
  refused: "spec.donors[1]: Duplicate value"
