apiVersion: towtank/v1
name: fair-sharing-with-lessthaninitialshare
until: 14023.0
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanInitialShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size0}, spec: {nodeLabels: {size: t-size0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 3}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-branch0, fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [blue]}]}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 1}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3, lendingLimit: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 1}]}]}], cohortName: t-branch0, queueingStrategy: StrictFIFO, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: LowerPriority}, fairSharing: {weight: '0.5'}, admissionChecksStrategy: {admissionChecks: [{name: t-approval}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 4}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-red}, spec: {clusterQueue: t-q2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: guest, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 0, gang: 1, runFor: 3662, requests: {nvidia.com/gpu: 2, cpu: 2}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 2, gang: 6, runFor: 4426, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 1, gang: 3, runFor: 3114, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j3, at: 4000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 4, gang: 4, runFor: 7007, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j4, at: 5000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 2, runFor: 4420, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j5, at: 7000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 4, gang: 2, runFor: 7219, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j6, at: 8000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 0, gang: 4, runFor: 3224, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j7, at: 9000, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 0, gang: 5, runFor: 7726, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j8, at: 10000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 4, runFor: 4004, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j9, at: 12000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 2, gang: 3, runFor: 5436, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j10, at: 13000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, gang: 1, runFor: 7883, requests: {nvidia.com/gpu: 2, cpu: 2}}
events:
- {at: 6000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3, lendingLimit: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 1}]}]}], cohortName: t-branch0, queueingStrategy: StrictFIFO, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: LowerPriority}, fairSharing: {weight: '0.5'}}}]}
- {at: 11000, cluster: c, apply: [{apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: red}}}]}
