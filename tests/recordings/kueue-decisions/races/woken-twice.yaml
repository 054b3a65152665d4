apiVersion: towtank/v1
name: woken-twice
until: 11999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n1, labels: {zone: safe, pool: t-pool1, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanInitialShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool1}, spec: {nodeLabels: {pool: t-pool1}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size0}, spec: {nodeLabels: {size: t-size0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 3, lendingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 4}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 3, lendingLimit: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 3, borrowingLimit: 4}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 2, lendingLimit: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 3}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 2}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '2'}, admissionChecksStrategy: {admissionChecks: [{name: t-approval, onFlavors: [t-pool1]}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, gang: 2, runFor: 9847, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 3, runFor: 10640, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 2, runFor: 3878, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j3, at: 4000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 1, runFor: 9512, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j4, at: 5000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 4, gang: 1, runFor: 8277, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j5, at: 6000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 1, runFor: 3869, requests: {nvidia.com/gpu: 2, cpu: 1}}
- {name: j6, at: 7000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 1, runFor: 9467, requests: {nvidia.com/gpu: 2, cpu: 2}}
- {name: j7, at: 8000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, gang: 1, runFor: 7937, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j8, at: 10000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 2, runFor: 7300, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j9, at: 11000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 1, runFor: 8348, requests: {nvidia.com/gpu: 2, cpu: 1}}
events:
- {at: 9000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 2}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}, fairSharing: {weight: '2'}}}]}
