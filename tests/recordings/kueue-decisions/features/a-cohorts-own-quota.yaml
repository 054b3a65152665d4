apiVersion: towtank/v1
name: a-cohorts-own-quota
until: 11143
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanInitialShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}], fairSharing: {weight: '3'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, lendingLimit: 0}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}, fairSharing: {weight: '3'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: LowerPriority}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-red}, spec: {clusterQueue: t-q2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: guest, namespace: t-red}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, gang: 1, runFor: 7392, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {pool: t-pool0}}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: guest, workloadPriority: 2, gang: 3, runFor: 9241, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {pool: t-pool0}}}
- {name: j2, at: 3000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 3, gang: 2, runFor: 5565, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {pool: t-pool0}}}
- {name: j3, at: 5000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 6, runFor: 10519, requests: {nvidia.com/gpu: 1}}
- {name: j4, at: 6000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 3, runFor: 5292, requests: {nvidia.com/gpu: 2}}
- {name: j5, at: 7000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 1, runFor: 4144, requests: {nvidia.com/gpu: 2}}
- {name: j6, at: 8000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 3, gang: 2, runFor: 9141, requests: {nvidia.com/gpu: 1}}
- {name: j7, at: 9000, cluster: c, namespace: t-red, queue: guest, workloadPriority: 4, gang: 3, runFor: 7578, requests: {nvidia.com/gpu: 1}}
- {name: j8, at: 10000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, gang: 2, runFor: 7198, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {pool: t-pool0}}}
- {name: j9, at: 11000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 1, gang: 2, runFor: 6115, requests: {nvidia.com/gpu: 2}}
events:
- {at: 4000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '0.5'}, namespaceSelector: {}}}]}
