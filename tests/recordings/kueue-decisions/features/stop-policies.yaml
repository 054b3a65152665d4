apiVersion: towtank/v1
name: stop-policies
until: 12999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {fairSharing: {weight: '3'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5, lendingLimit: 5}]}]}], cohortName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 6, runFor: 8126, requests: {nvidia.com/gpu: 1}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 3, runFor: 8160, requests: {nvidia.com/gpu: 1}}
- {name: j2, at: 4000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, gang: 4, runFor: 9422, requests: {nvidia.com/gpu: 1}}
- {name: j3, at: 5000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 2}, runFor: 4225}, {name: b, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 4883}, {name: c, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 5700}]}
- {name: j4, at: 6000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 6847}, {name: b, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 10792}, {name: c, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 6448}]}
- {name: j5, at: 10000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 4, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 7718}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 7492}]}
- {name: j6, at: 11000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, gang: 5, runFor: 8669, requests: {nvidia.com/gpu: 1}}
- {name: j7, at: 12000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 0, gang: 4, runFor: 4392, requests: {nvidia.com/gpu: 1}}
events:
- {at: 3000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0, stopPolicy: HoldAndDrain}}]}
- {at: 7000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '2'}}}]}
- {at: 8000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0, stopPolicy: None}}]}
- {at: 9000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '2'}}}]}
