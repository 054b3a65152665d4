apiVersion: towtank/v1
name: flavorfungibility
until: 11999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n1, labels: {zone: safe, pool: t-pool0, size: t-size1}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n2, labels: {zone: safe, pool: t-pool1, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n3, labels: {zone: safe, pool: t-pool1, size: t-size1}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool1}, spec: {nodeLabels: {pool: t-pool1}, nodeTaints: [{key: spot, effect: NoSchedule}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size0}, spec: {nodeLabels: {size: t-size0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size1}, spec: {nodeLabels: {size: t-size1}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 5, lendingLimit: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 1, borrowingLimit: 5}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 2, lendingLimit: 1}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch2}, spec: {parentName: t-branch0, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 1}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 0, borrowingLimit: 0}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 0, borrowingLimit: 4}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 2}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 3, borrowingLimit: 0}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Never}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 2, lendingLimit: 0}]}, {name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 0, lendingLimit: 0}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 2, borrowingLimit: 2}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 4, lendingLimit: 1}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: LowerPriority, borrowWithinCohort: {policy: LowerPriority, maxPriorityThreshold: 1}}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 3}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 1}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 2}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-red}, spec: {clusterQueue: t-q2}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-red, workloadPriority: 3, gang: 3, runFor: 9941, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, workloadPriority: 0, gang: 3, runFor: 10414, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j2, at: 3000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 2, gang: 3, runFor: 6488, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j3, at: 4000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 0, gang: 1, runFor: 6063, requests: {nvidia.com/gpu: 2, cpu: 2}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j4, at: 5000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 4, gang: 2, runFor: 3799, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j5, at: 6000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 4, gang: 2, runFor: 5290, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {pool: t-pool1}, tolerations: [{key: spot, operator: Exists}]}}
- {name: j6, at: 7000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 4, gang: 1, runFor: 5512, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j7, at: 8000, cluster: c, namespace: t-red, workloadPriority: 0, gang: 2, runFor: 10551, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {pool: t-pool0}}}
- {name: j8, at: 9000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 4, runFor: 4982, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j9, at: 10000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 4, gang: 1, runFor: 3532, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j10, at: 11000, cluster: c, namespace: t-red, workloadPriority: 0, gang: 1, runFor: 6872, requests: {nvidia.com/gpu: 1, cpu: 1}}
events: []
