apiVersion: towtank/v1
name: the-default-localqueue
until: 11999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, borrowingLimit: 2, lendingLimit: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}], cohortName: t-branch1, fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: LowerPriority}, fairSharing: {weight: '0'}, admissionChecksStrategy: {admissionChecks: [{name: t-approval}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-blue}, spec: {clusterQueue: t-q2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 5, completions: 6, runFor: 2567, requests: {nvidia.com/gpu: 1}}
- {name: j1, at: 2000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 0, gang: 3, completions: 4, runFor: 2244, requests: {nvidia.com/gpu: 1}}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, workloadPriority: 0, gang: 3, runFor: 4228, requests: {nvidia.com/gpu: 2}}
- {name: j3, at: 4000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 2, gang: 2, completions: 3, runFor: 2891, requests: {nvidia.com/gpu: 2}}
- {name: j4, at: 5000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 0, gang: 5, runFor: 8426, requests: {nvidia.com/gpu: 1}}
- {name: j5, at: 6000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 7098}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 4446}]}
- {name: j6, at: 7000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 8180}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 4893}, {name: c, count: 1, requests: {nvidia.com/gpu: 2}, runFor: 3349}]}
- {name: j7, at: 8000, cluster: c, namespace: t-blue, workloadPriority: 0, gang: 2, runFor: 9868, requests: {nvidia.com/gpu: 1}}
- {name: j8, at: 9000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, gang: 2, runFor: 6261, requests: {nvidia.com/gpu: 2}}
- {name: j9, at: 11000, cluster: c, namespace: t-blue, workloadPriority: 1, gang: 3, completions: 4, runFor: 3799, requests: {nvidia.com/gpu: 1}}
events:
- {at: 10000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: LowerPriority}, fairSharing: {weight: '0'}}}]}
