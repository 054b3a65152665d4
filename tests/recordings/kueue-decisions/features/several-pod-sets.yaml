apiVersion: towtank/v1
name: several-pod-sets
until: 12999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanInitialShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 5, lendingLimit: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-branch0, fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [blue]}]}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: Never, reclaimWithinCohort: LowerPriority}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 7, lendingLimit: 6}]}]}, {coveredResources: [example.com/licence], flavors: [{name: t-late, resources: [{name: example.com/licence, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, admissionChecksStrategy: {admissionChecks: [{name: t-approval}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: guest, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 0, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 9108}, {name: b, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 8852}]}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1}, runFor: 3005}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 7094}]}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 0, gang: 1, runFor: 10839, requests: {nvidia.com/gpu: 2}}
- {name: j3, at: 5025.0, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 3, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 2}, runFor: 9259}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 5174}, {name: c, count: 2, requests: {nvidia.com/gpu: 1}, runFor: 5464}]}
- {name: j4, at: 8000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, podSets: [{name: a, count: 4, requests: {nvidia.com/gpu: 1}, runFor: 5304}, {name: b, count: 1, requests: {nvidia.com/gpu: 2}, runFor: 6702}]}
- {name: j5, at: 9000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 3, completions: 4, runFor: 3181, requests: {nvidia.com/gpu: 2}}
- {name: j6, at: 10000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 0, gang: 3, completions: 4, runFor: 2256, requests: {nvidia.com/gpu: 1}}
- {name: j7, at: 11000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 3, completions: 4, runFor: 3830, requests: {nvidia.com/gpu: 1}}
- {name: j8, at: 12000, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 3, gang: 2, runFor: 5642, requests: {nvidia.com/gpu: 2}}
events:
- {at: 4000, cluster: c, apply: [{apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: red}}}]}
- {at: 6000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 7, lendingLimit: 6}]}]}, {coveredResources: [example.com/licence], flavors: [{name: t-late, resources: [{name: example.com/licence, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}}}]}
- {at: 7000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-late}, spec: {}}]}
