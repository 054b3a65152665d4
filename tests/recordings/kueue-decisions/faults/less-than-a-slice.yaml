apiVersion: towtank/v1
name: less-than-a-slice
until: 10087
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {pool: t-pool0, block: b0, rack: r02}, allocatable: {cpu: 7, nvidia.com/gpu: 3}}
  - {name: t-n1, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 4, nvidia.com/gpu: 1}}
  - {name: t-n2, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 8, nvidia.com/gpu: 4}}
  - {name: t-n3, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 7, nvidia.com/gpu: 3}}
  - {name: t-n4, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 5, nvidia.com/gpu: 2}}
  - {name: t-n5, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 10, nvidia.com/gpu: 4}}
  - {name: t-n6, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 4, nvidia.com/gpu: 1}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: t-site}, spec: {levels: [{nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}, topologyName: t-site}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 13}, {name: nvidia.com/gpu, nominalQuota: 10}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 0, borrowingLimit: 2}, {name: nvidia.com/gpu, nominalQuota: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 0, borrowingLimit: 2, lendingLimit: 0}, {name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 0, lendingLimit: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 6}, {name: nvidia.com/gpu, nominalQuota: 7, borrowingLimit: 0}]}]}], cohortName: t-branch1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [blue]}]}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 18}, {name: nvidia.com/gpu, nominalQuota: 12}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority}}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 17}, {name: nvidia.com/gpu, nominalQuota: 9}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-blue}, spec: {clusterQueue: t-q2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: guest, namespace: t-blue}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 3, gang: 3, completions: 4, runFor: 1792, requests: {nvidia.com/gpu: 1, cpu: 2}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 2, completions: 3, runFor: 4044, requests: {nvidia.com/gpu: 1, cpu: 2}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true', kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j2, at: 3000, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 0, gang: 4, completions: 5, runFor: 1503, requests: {nvidia.com/gpu: 1, cpu: 2}, annotations: {kueue.x-k8s.io/podset-required-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j3, at: 4000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 4, gang: 2, runFor: 10262, requests: {nvidia.com/gpu: 2, cpu: 2}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j4, at: 5000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 3, completions: 4, runFor: 3317, requests: {nvidia.com/gpu: 1, cpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '3'}}
- {name: j5, at: 6000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 1, gang: 2, runFor: 7171, requests: {nvidia.com/gpu: 1, cpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j6, at: 8000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 7, runFor: 3220, requests: {nvidia.com/gpu: 1, cpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: rack}}
- {name: j7, at: 10000, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 4, gang: 8, completions: 11, runFor: 3887, requests: {nvidia.com/gpu: 1, cpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack}}
events:
- {at: 7000, cluster: c, apply: [{apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: red}}}]}
- {at: 9000, cluster: c, delete: {kind: Job, name: j2, namespace: t-blue}}
