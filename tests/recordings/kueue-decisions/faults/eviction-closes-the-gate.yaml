apiVersion: towtank/v1
name: eviction-closes-the-gate
until: 12999
controllers:
- use: bench.fidelity.kueue.manager:play_manager
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, featureGates: {MultiKueueOrchestratedPreemption: true}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size0}, spec: {nodeLabels: {size: t-size0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 13}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 19}]}]}], preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1, cpu: 1}, runFor: 19730}, {name: b, count: 2, requests: {nvidia.com/gpu: 1, cpu: 2}, runFor: 17154}]}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, gang: 6, completions: 8, runFor: 4927, jobAnnotations: {kueue.x-k8s.io/admission-gated-by: example.com/manager}, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j2, at: 3000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 2, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '1', kueue.x-k8s.io/admission-gated-by: example.com/manager}, completions: 3, runFor: 9622, requests: {nvidia.com/gpu: 2, cpu: 1}}
- {name: j3, at: 4000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 5, runFor: 15514, jobAnnotations: {kueue.x-k8s.io/admission-gated-by: example.com/manager}, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j4, at: 5000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 8, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '7', kueue.x-k8s.io/admission-gated-by: example.com/manager}, completions: 9, runFor: 5529, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j5, at: 7000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 1, runFor: 16550, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j6, at: 8000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 4, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '2', kueue.x-k8s.io/admission-gated-by: example.com/manager}, runFor: 15934, requests: {nvidia.com/gpu: 2, cpu: 1}}
- {name: j7, at: 10000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 3, runFor: 15880, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j8, at: 12000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1, cpu: 1}, runFor: 8932}, {name: b, count: 1, requests: {nvidia.com/gpu: 2, cpu: 2}, runFor: 16838}, {name: c, count: 2, requests: {nvidia.com/gpu: 1, cpu: 2}, runFor: 6186}]}
events:
- {at: 6000, cluster: c, patch: {kind: Namespace, name: t-red, annotations: {example.com/turn: '4'}}}
- {at: 9000, cluster: c, patch: {kind: Namespace, name: t-red, annotations: {example.com/turn: '6'}}}
- {at: 11000, cluster: c, patch: {kind: Namespace, name: t-red, annotations: {example.com/turn: '7'}}}
