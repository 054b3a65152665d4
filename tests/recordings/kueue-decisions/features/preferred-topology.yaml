apiVersion: towtank/v1
name: preferred-topology
until: 8999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  - {name: t-n1, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 4, nvidia.com/gpu: 2}}
  - {name: t-n2, labels: {pool: t-pool0, block: b1, rack: r11}, allocatable: {cpu: 7, nvidia.com/gpu: 3}}
  - {name: t-n3, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 4, nvidia.com/gpu: 2}}
  - {name: t-n4, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  - {name: t-n5, labels: {pool: t-pool0, block: b1, rack: r12}, allocatable: {cpu: 7, nvidia.com/gpu: 3}}
  - {name: t-n6, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  - {name: t-n7, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 6, nvidia.com/gpu: 3}, running: [{name: agent, requests: {nvidia.com/gpu: 1}}]}
  - {name: t-n8, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 2, nvidia.com/gpu: 1}}
  - {name: t-n9, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 2, nvidia.com/gpu: 1}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: t-site}, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}, topologyName: t-site}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 6}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 6, borrowingLimit: 0}]}]}], cohortName: t-branch1, queueingStrategy: StrictFIFO, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, fairSharing: {weight: '2'}, admissionChecksStrategy: {admissionChecks: [{name: t-approval}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, lendingLimit: 2}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: LowerPriority}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}, runFor: 3977}, {name: b, count: 3, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block, kueue.x-k8s.io/podset-slice-required-topology: block, kueue.x-k8s.io/podset-slice-size: '3'}, runFor: 3566}]}
- {name: j1, at: 2000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {pool: t-pool0}}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block, kueue.x-k8s.io/podset-group-name: all}, runFor: 6549}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block, kueue.x-k8s.io/podset-group-name: all}, runFor: 7909}]}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {pool: t-pool0}}, annotations: {kueue.x-k8s.io/podset-required-topology: rack, kueue.x-k8s.io/podset-group-name: all}, runFor: 7041}, {name: b, count: 5, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {pool: t-pool0}}, annotations: {kueue.x-k8s.io/podset-required-topology: rack, kueue.x-k8s.io/podset-group-name: all}, runFor: 7580}, {name: c, count: 5, requests: {nvidia.com/gpu: 1}, runFor: 10208}]}
- {name: j3, at: 5000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, gang: 2, runFor: 9517, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack}}
- {name: j4, at: 6000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 3, completions: 4, runFor: 2829, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '3'}}
- {name: j5, at: 7000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 2, completions: 3, runFor: 4741, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-required-topology: block, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j6, at: 8000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: rack}, runFor: 6771}, {name: b, count: 1, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {pool: t-pool0}}, annotations: {kueue.x-k8s.io/podset-required-topology: block}, runFor: 10211}, {name: c, count: 2, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}, runFor: 7672}]}
events:
- {at: 4000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 6, borrowingLimit: 0}]}]}], cohortName: t-branch1, queueingStrategy: StrictFIFO, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, fairSharing: {weight: '2'}}}]}
