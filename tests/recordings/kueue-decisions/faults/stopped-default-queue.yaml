apiVersion: towtank/v1
name: stopped-default-queue
until: 6999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n1, labels: {zone: safe, pool: t-pool1}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n2, labels: {zone: safe, pool: t-pool2}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanInitialShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool1}, spec: {nodeLabels: {pool: t-pool1}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool2}, spec: {nodeLabels: {pool: t-pool2}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool1, resources: [{name: cpu, nominalQuota: 1}, {name: nvidia.com/gpu, nominalQuota: 2}]}, {name: t-pool0, resources: [{name: cpu, nominalQuota: 2}, {name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool2, resources: [{name: cpu, nominalQuota: 2}, {name: nvidia.com/gpu, nominalQuota: 2}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 0, borrowingLimit: 2}, {name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 1}]}, {name: t-pool1, resources: [{name: cpu, nominalQuota: 0, borrowingLimit: 5}, {name: nvidia.com/gpu, nominalQuota: 0, lendingLimit: 0}]}, {name: t-pool2, resources: [{name: cpu, nominalQuota: 0, borrowingLimit: 5}, {name: nvidia.com/gpu, nominalQuota: 0}]}]}], fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool1, resources: [{name: cpu, nominalQuota: 1}, {name: nvidia.com/gpu, nominalQuota: 2, lendingLimit: 0}]}, {name: t-pool2, resources: [{name: cpu, nominalQuota: 1, borrowingLimit: 2}, {name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 0}]}, {name: t-pool0, resources: [{name: cpu, nominalQuota: 1, lendingLimit: 1}, {name: nvidia.com/gpu, nominalQuota: 1}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 3, borrowingLimit: 5}, {name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 0}]}, {name: t-pool1, resources: [{name: cpu, nominalQuota: 2}, {name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool2, resources: [{name: cpu, nominalQuota: 2}, {name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}, fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 2, lendingLimit: 1}, {name: nvidia.com/gpu, nominalQuota: 2}]}, {name: t-pool1, resources: [{name: cpu, nominalQuota: 2}, {name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 4}]}, {name: t-pool2, resources: [{name: cpu, nominalQuota: 2}, {name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, gang: 1, runFor: 3198, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {nodeSelector: {pool: t-pool1}}}
- {name: j1, at: 2000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 0, gang: 1, runFor: 8570, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 2, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '1'}, runFor: 5203, completions: 3, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j3, at: 4000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 1, runFor: 9530, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {nodeSelector: {pool: t-pool2}}}
- {name: j4, at: 6000, cluster: c, namespace: t-blue, workloadPriority: 4, gang: 2, runFor: 9477, completions: 3, requests: {nvidia.com/gpu: 1, cpu: 2}}
events:
- {at: 5000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default, namespace: t-blue}, spec: {clusterQueue: t-q0, stopPolicy: Hold}}]}
