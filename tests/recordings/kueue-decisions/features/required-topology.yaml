apiVersion: towtank/v1
name: required-topology
until: 11786
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {pool: t-pool0, block: b0, rack: r02}, allocatable: {cpu: 8, nvidia.com/gpu: 3}}
  - {name: t-n1, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 3, nvidia.com/gpu: 1}}
  - {name: t-n2, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 5, nvidia.com/gpu: 2}, running: [{name: agent, requests: {nvidia.com/gpu: 1}}]}
  - {name: t-n3, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 7, nvidia.com/gpu: 3}}
  - {name: t-n4, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 4, nvidia.com/gpu: 2}}
  - {name: t-n5, labels: {pool: t-pool0, block: b1, rack: r11}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  - {name: t-n6, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 3, nvidia.com/gpu: 1}}
  - {name: t-n7, labels: {pool: t-pool0, block: b0, rack: r02}, allocatable: {cpu: 7, nvidia.com/gpu: 3}}
  - {name: t-n8, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 4, nvidia.com/gpu: 2}}
  - {name: t-n9, labels: {pool: t-pool0, block: b1, rack: r11}, allocatable: {cpu: 4, nvidia.com/gpu: 2}}
  - {name: t-n10, labels: {pool: t-pool0, block: b1, rack: r11}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: t-site}, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}, topologyName: t-site}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 4, lendingLimit: 1}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5, borrowingLimit: 1}]}]}], cohortName: t-branch0, queueingStrategy: StrictFIFO, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority}}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, gang: 3, runFor: 9175, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '3'}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, gang: 2, runFor: 10308, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j2, at: 3000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 2, runFor: 10868, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {pool: t-pool0}}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j3, at: 4000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 3, runFor: 10351, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '3'}}
- {name: j4, at: 5000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, gang: 4, runFor: 3762, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: rack}}
- {name: j5, at: 6000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 4, runFor: 9265, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j6, at: 7000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, gang: 5, runFor: 7159, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack}}
- {name: j7, at: 8000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 4, gang: 2, runFor: 3787, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {pool: t-pool0}}, annotations: {kueue.x-k8s.io/podset-required-topology: kubernetes.io/hostname}}
- {name: j8, at: 9000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 4, gang: 2, runFor: 5213, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {pool: t-pool0}}, annotations: {kueue.x-k8s.io/podset-required-topology: rack}}
- {name: j9, at: 10000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, gang: 4, runFor: 3305, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j10, at: 11000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 3, runFor: 7078, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-required-topology: block, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '3'}}
events: []
