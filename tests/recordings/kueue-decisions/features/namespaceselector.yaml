apiVersion: towtank/v1
name: namespaceselector
until: 8999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 5}]}]}], fairSharing: {weight: '3'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {matchLabels: {team: red}}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q3}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 0}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-red}, spec: {clusterQueue: t-q2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq3, namespace: t-blue}, spec: {clusterQueue: t-q3}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: guest, namespace: t-blue}, spec: {clusterQueue: t-q0}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 2, completions: 3, runFor: 2078, requests: {nvidia.com/gpu: 1}}
- {name: j1, at: 2000, cluster: c, namespace: t-blue, queue: lq3, workloadPriority: 2, gang: 1, runFor: 3675, requests: {nvidia.com/gpu: 1}}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 4, gang: 2, completions: 3, runFor: 5413, requests: {nvidia.com/gpu: 1}}
- {name: j3, at: 4000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 2, completions: 3, runFor: 3788, requests: {nvidia.com/gpu: 2}}
- {name: j4, at: 5000, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 0, gang: 2, runFor: 4055, requests: {nvidia.com/gpu: 1}}
- {name: j5, at: 6000, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 0, gang: 1, runFor: 8504, requests: {nvidia.com/gpu: 1}}
- {name: j6, at: 7000, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 2, gang: 1, runFor: 7738, requests: {nvidia.com/gpu: 1}}
events:
- {at: 8000, cluster: c, apply: [{apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: red}}}]}
