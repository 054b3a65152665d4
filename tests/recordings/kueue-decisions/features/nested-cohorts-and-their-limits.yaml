apiVersion: towtank/v1
name: nested-cohorts-and-their-limits
until: 13999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {pool: t-pool1, block: b0, rack: r00}, allocatable: {cpu: 4, nvidia.com/gpu: 2}}
  - {name: t-n1, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 10, nvidia.com/gpu: 4}}
  - {name: t-n2, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 5, nvidia.com/gpu: 2}}
  - {name: t-n3, labels: {pool: t-pool1, block: b1, rack: r10}, allocatable: {cpu: 4, nvidia.com/gpu: 2}}
  - {name: t-n4, labels: {pool: t-pool1, block: b1, rack: r11}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  - {name: t-n5, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  - {name: t-n6, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 6, nvidia.com/gpu: 2}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: t-site}, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}, topologyName: t-site}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool1}, spec: {nodeLabels: {pool: t-pool1}, topologyName: t-site}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 7}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0, lendingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 7, borrowingLimit: 1, lendingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 13}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 19}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: LowerPriority, borrowWithinCohort: {policy: LowerPriority, maxPriorityThreshold: 1}}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}, admissionChecksStrategy: {admissionChecks: [{name: t-approval, onFlavors: [t-pool1]}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 6, runFor: 6450, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j1, at: 2000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 4, gang: 2, runFor: 10279, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block, kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j2, at: 4000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 8, runFor: 7900, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j3, at: 5000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 1, gang: 3, runFor: 8037, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: '3'}}
- {name: j4, at: 7000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 3, runFor: 10779, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j5, at: 8000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 2, runFor: 10876, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: block}}
- {name: j6, at: 9000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 3, runFor: 10503, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {pool: t-pool0}}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true', kueue.x-k8s.io/podset-slice-required-topology: block, kueue.x-k8s.io/podset-slice-size: '3'}}
- {name: j7, at: 10000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 4, gang: 4, runFor: 5384, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block}}
events:
- {at: 3000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 19}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: LowerPriority, borrowWithinCohort: {policy: LowerPriority, maxPriorityThreshold: 1}}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}}}]}
- {at: 6000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-blue}, spec: {clusterQueue: t-q0, stopPolicy: HoldAndDrain}}]}
- {at: 11000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 7, borrowingLimit: 1, lendingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 13}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}}}]}
- {at: 12000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-blue}, spec: {clusterQueue: t-q0, stopPolicy: None}}]}
- {at: 13000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 7, borrowingLimit: 1, lendingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 13}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}}}]}
