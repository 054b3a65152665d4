apiVersion: towtank/v1
name: heads-before-snapshot
until: 6999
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
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 2}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}], fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch2}, spec: {parentName: t-branch1, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 0, lendingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 0}]}]}], fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 0, lendingLimit: 0}]}]}, {coveredResources: [example.com/licence], flavors: [{name: t-late, resources: [{name: example.com/licence, nominalQuota: 1}]}]}], cohortName: t-branch2, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '0'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 0}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: BorrowingOverPreemption}, fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q3}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 3}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: LowerPriority}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '3'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-red}, spec: {clusterQueue: t-q2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq3, namespace: t-blue}, spec: {clusterQueue: t-q3}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 3, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 7977}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 10435}]}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 2, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 2}, runFor: 6904}, {name: b, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 6353}]}
- {name: j2, at: 3000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 2, gang: 3, runFor: 6481, requests: {nvidia.com/gpu: 1}}
- {name: j3, at: 5000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 2, runFor: 6203, requests: {nvidia.com/gpu: 1}}
- {name: j4, at: 6000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 4, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 3693}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 4805}]}
events:
- {at: 4000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 0}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '2'}, admissionChecksStrategy: {admissionChecks: [{name: t-approval, onFlavors: [t-pool1]}]}}}]}
