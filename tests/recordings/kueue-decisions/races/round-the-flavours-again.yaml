apiVersion: towtank/v1
name: round-the-flavours-again
until: 9999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n1, labels: {zone: safe, pool: t-pool1}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool1}, spec: {nodeLabels: {pool: t-pool1}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 0}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: MayStopSearch, whenCanPreempt: MayStopSearch}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: MayStopSearch, whenCanPreempt: MayStopSearch}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: MayStopSearch, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q3}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: LowerPriority}, flavorFungibility: {whenCanBorrow: MayStopSearch, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-blue}, spec: {clusterQueue: t-q2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq3, namespace: t-red}, spec: {clusterQueue: t-q3}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, workloadPriority: 4, gang: 1, runFor: 5097, requests: {nvidia.com/gpu: 2}}
- {name: j1, at: 2000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 4, gang: 2, runFor: 9698, requests: {nvidia.com/gpu: 1}}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, workloadPriority: 2, gang: 1, runFor: 9650, requests: {nvidia.com/gpu: 1}}
- {name: j3, at: 4000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 1, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 10076}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 8721}]}
- {name: j4, at: 6000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 1, runFor: 3490, requests: {nvidia.com/gpu: 2}}
- {name: j5, at: 7000, cluster: c, namespace: t-red, queue: lq3, workloadPriority: 3, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 2}, runFor: 4303}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {pool: t-pool0}}, runFor: 7316}, {name: c, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 3305}]}
- {name: j6, at: 8000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 2, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 8112}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {pool: t-pool1}}, runFor: 9218}]}
- {name: j7, at: 9000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 1, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 7847}, {name: b, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 5734}, {name: c, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 7346}]}
events:
- {at: 5000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q3}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: LowerPriority}, flavorFungibility: {whenCanBorrow: MayStopSearch, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '0.5'}, stopPolicy: Hold}}]}
