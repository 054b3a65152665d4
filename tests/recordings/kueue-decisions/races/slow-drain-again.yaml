apiVersion: towtank/v1
name: slow-drain-again
until: 11419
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
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 3}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 1}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-branch0, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 5}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 1}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 3, lendingLimit: 3}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: MayStopSearch, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '3'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 1}]}, {name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: LowerPriority}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}, admissionChecksStrategy: {admissionChecks: [{name: t-approval, onFlavors: [t-pool0]}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-blue}, spec: {clusterQueue: t-q2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 4, gang: 5, completions: 6, runFor: 4158, requests: {nvidia.com/gpu: 1}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 1, runFor: 4231, requests: {nvidia.com/gpu: 2}}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 3, completions: 4, runFor: 4299, requests: {nvidia.com/gpu: 1}}
- {name: j3, at: 4000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 3, runFor: 7420, requests: {nvidia.com/gpu: 1}}
- {name: j4, at: 6000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 3, runFor: 5895, requests: {nvidia.com/gpu: 1}}
- {name: j5, at: 7000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, gang: 2, runFor: 10370, requests: {nvidia.com/gpu: 1}}
- {name: j6, at: 8000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 0, gang: 5, completions: 6, runFor: 5340, requests: {nvidia.com/gpu: 1}}
- {name: j7, at: 9000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 2, completions: 3, runFor: 3029, requests: {nvidia.com/gpu: 1}}
- {name: j8, at: 10000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 1, runFor: 7041, requests: {nvidia.com/gpu: 2}}
events:
- {at: 5000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 1}]}, {name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: LowerPriority}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}}}]}
- {at: 11000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 3, lendingLimit: 3}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: MayStopSearch, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '3'}, stopPolicy: HoldAndDrain}}]}
