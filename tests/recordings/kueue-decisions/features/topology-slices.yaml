apiVersion: towtank/v1
name: topology-slices
until: 13999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {pool: t-pool1, block: b1, rack: r10}, allocatable: {cpu: 6, nvidia.com/gpu: 2}}
  - {name: t-n1, labels: {pool: t-pool1, block: b1, rack: r11}, allocatable: {cpu: 6, nvidia.com/gpu: 2}}
  - {name: t-n2, labels: {pool: t-pool1, block: b1, rack: r10}, allocatable: {cpu: 5, nvidia.com/gpu: 2}}
  - {name: t-n3, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 4, nvidia.com/gpu: 2}}
  - {name: t-n4, labels: {pool: t-pool1, block: b1, rack: r11}, allocatable: {cpu: 4, nvidia.com/gpu: 1}}
  - {name: t-n5, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 4, nvidia.com/gpu: 2}}
  - {name: t-n6, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  - {name: t-n7, labels: {pool: t-pool1, block: b0, rack: r01}, allocatable: {cpu: 5, nvidia.com/gpu: 2}}
  - {name: t-n8, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 8, nvidia.com/gpu: 4}}
  - {name: t-n9, labels: {pool: t-pool1, block: b0, rack: r00}, allocatable: {cpu: 5, nvidia.com/gpu: 2}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: t-site}, spec: {levels: [{nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}, topologyName: t-site}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool1}, spec: {nodeLabels: {pool: t-pool1}, topologyName: t-site}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 42}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 36}]}]}], preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Never}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: BorrowingOverPreemption}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 2, gang: 4, runFor: 7146, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true', kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j1, at: 2000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 2, runFor: 9954, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 1, gang: 4, runFor: 5463, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j3, at: 4000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 4, gang: 3, runFor: 5932, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true', kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '3'}}
- {name: j4, at: 7000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 2, runFor: 8179, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-required-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j5, at: 8000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 1, gang: 2, runFor: 10274, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack}}
- {name: j6, at: 9000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 1, gang: 8, runFor: 9223, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: kubernetes.io/hostname}}
- {name: j7, at: 10000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 0, gang: 3, runFor: 10755, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j8, at: 11000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 2, gang: 3, runFor: 10641, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j9, at: 12000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 1, gang: 2, runFor: 9156, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j10, at: 13000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 4, runFor: 10169, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
events:
- {at: 5000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 42}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 36}]}]}], preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Never}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: BorrowingOverPreemption}, admissionChecksStrategy: {admissionChecks: [{name: t-approval, onFlavors: [t-pool0]}]}}}]}
- {at: 6000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 42}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 36}]}]}], preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Never}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: BorrowingOverPreemption}}}]}
