apiVersion: towtank/v1
name: the-preemption-gate
until: 10999
controllers:
- use: bench.fidelity.kueue.manager:play_manager
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, featureGates: {MultiKueueOrchestratedPreemption: true}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 14, borrowingLimit: 5, lendingLimit: 11}, {name: nvidia.com/gpu, nominalQuota: 8, lendingLimit: 8}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: LowerPriority}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 14, borrowingLimit: 4, lendingLimit: 2}, {name: nvidia.com/gpu, nominalQuota: 7, lendingLimit: 3}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Never}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, gang: 2, completions: 3, runFor: 6047, jobAnnotations: {kueue.x-k8s.io/admission-gated-by: example.com/manager}, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, gang: 6, completions: 7, runFor: 4275, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j2, at: 3000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 4, completions: 5, runFor: 7197, jobAnnotations: {kueue.x-k8s.io/admission-gated-by: example.com/manager}, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j3, at: 5000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 2, runFor: 17580, requests: {nvidia.com/gpu: 2, cpu: 1}}
- {name: j4, at: 7000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, gang: 2, completions: 3, runFor: 10524, jobAnnotations: {kueue.x-k8s.io/admission-gated-by: example.com/manager}, requests: {nvidia.com/gpu: 2, cpu: 2}}
- {name: j5, at: 8000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 3, gang: 6, completions: 8, runFor: 4662, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j6, at: 9000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 3, gang: 1, runFor: 9650, jobAnnotations: {kueue.x-k8s.io/admission-gated-by: example.com/manager}, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j7, at: 10000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 4, completions: 5, runFor: 5930, jobAnnotations: {kueue.x-k8s.io/admission-gated-by: example.com/manager}, requests: {nvidia.com/gpu: 1, cpu: 1}}
events:
- {at: 4000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 14, borrowingLimit: 4, lendingLimit: 2}, {name: nvidia.com/gpu, nominalQuota: 7, lendingLimit: 3}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Never}, admissionChecksStrategy: {admissionChecks: [{name: t-approval}]}}}]}
- {at: 6000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 14, borrowingLimit: 4, lendingLimit: 2}, {name: nvidia.com/gpu, nominalQuota: 7, lendingLimit: 3}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Never}}}]}
