apiVersion: towtank/v1
name: inactive-queues
until: 11999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 2, nvidia.com/gpu: 1}}
  - {name: t-n1, labels: {pool: t-pool0, block: b1, rack: r11}, allocatable: {cpu: 5, nvidia.com/gpu: 2}, running: [{name: agent, requests: {nvidia.com/gpu: 1}}]}
  - {name: t-n2, labels: {pool: t-pool0, block: b1, rack: r12}, allocatable: {cpu: 6, nvidia.com/gpu: 2}}
  - {name: t-n3, labels: {pool: t-pool0, block: b1, rack: r11}, allocatable: {cpu: 4, nvidia.com/gpu: 1}}
  - {name: t-n4, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 7, nvidia.com/gpu: 3}}
  - {name: t-n5, labels: {pool: t-pool0, block: b1, rack: r12}, allocatable: {cpu: 8, nvidia.com/gpu: 3}}
  - {name: t-n6, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  - {name: t-n7, labels: {pool: t-pool0, block: b1, rack: r12}, allocatable: {cpu: 7, nvidia.com/gpu: 3}}
  - {name: t-n8, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 8, nvidia.com/gpu: 3}, running: [{name: agent, requests: {nvidia.com/gpu: 1}}]}
  - {name: t-n9, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 10, nvidia.com/gpu: 4}}
  - {name: t-n10, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 3, nvidia.com/gpu: 1}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-late}, spec: {}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: t-site}, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}, topologyName: t-site}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 6, lendingLimit: 2}]}]}, {coveredResources: [example.com/licence], flavors: [{name: t-late, resources: [{name: example.com/licence, nominalQuota: 1}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: LowerPriority}, admissionChecksStrategy: {admissionChecks: [{name: t-late, onFlavors: [t-late]}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [red]}]}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}], cohortName: t-root, queueingStrategy: StrictFIFO, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: guest, namespace: t-red}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-red, queue: guest, workloadPriority: 1, gang: 4, runFor: 3832, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true', kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: guest, workloadPriority: 3, gang: 2, runFor: 7503, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: block}}
- {name: j2, at: 3000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 1, runFor: 5863, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block}}
- {name: j3, at: 4000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 3, gang: 2, runFor: 3314, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block, kueue.x-k8s.io/podset-slice-required-topology: block, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j4, at: 5000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, gang: 2, runFor: 3113, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack}}
- {name: j5, at: 6000, cluster: c, namespace: t-red, queue: guest, workloadPriority: 0, gang: 2, runFor: 10761, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j6, at: 8000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 6, runFor: 8192, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: block}}
- {name: j7, at: 9000, cluster: c, namespace: t-red, queue: guest, workloadPriority: 2, gang: 2, runFor: 3504, requests: {nvidia.com/gpu: 2}}
- {name: j8, at: 11000, cluster: c, namespace: t-red, queue: guest, workloadPriority: 1, gang: 2, runFor: 4314, requests: {nvidia.com/gpu: 1}}
events:
- {at: 7000, cluster: c, apply: [{apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: blue}}}]}
- {at: 10000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-late}, spec: {controllerName: example.com/late}}]}
