apiVersion: towtank/v1
name: an-admission-check-that-is-pending
until: 10999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n1, labels: {zone: safe, pool: t-pool1, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool1}, spec: {nodeLabels: {pool: t-pool1}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size0}, spec: {nodeLabels: {size: t-size0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 1}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}, fairSharing: {weight: '3'}, admissionChecksStrategy: {admissionChecks: [{name: t-approval, onFlavors: [t-pool0]}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {matchLabels: {team: blue}}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 3, borrowingLimit: 4, lendingLimit: 1}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 5}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: LowerPriority}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}, fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: guest, namespace: t-red}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 1, runFor: 10965, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 1, runFor: 5797, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j2, at: 3000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, gang: 1, runFor: 3636, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j3, at: 5000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 3, gang: 3, runFor: 5720, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j4, at: 6000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 1, runFor: 3444, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j5, at: 8000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, gang: 2, completions: 3, runFor: 4663, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j6, at: 9000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 2, completions: 3, runFor: 1636, requests: {nvidia.com/gpu: 1, cpu: 2}}
events:
- {at: 4000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 1}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}, fairSharing: {weight: '3'}}}]}
- {at: 7000, cluster: c, apply: [{apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: blue}}}]}
- {at: 10000, cluster: c, delete: {kind: Job, name: j0, namespace: t-red}}
