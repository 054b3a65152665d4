apiVersion: towtank/v1
name: partial-admission
until: 19999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 5, nvidia.com/gpu: 2}}
  - {name: t-n1, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 8, nvidia.com/gpu: 4}}
  - {name: t-n2, labels: {pool: t-pool0, block: b0, rack: r01}, allocatable: {cpu: 6, nvidia.com/gpu: 2}}
  - {name: t-n3, labels: {pool: t-pool0, block: b1, rack: r11}, allocatable: {cpu: 10, nvidia.com/gpu: 4}}
  - {name: t-n4, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  - {name: t-n5, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 4, nvidia.com/gpu: 2}}
  - {name: t-n6, labels: {pool: t-pool0, block: b1, rack: r11}, allocatable: {cpu: 7, nvidia.com/gpu: 3}, running: [{name: agent, requests: {nvidia.com/gpu: 1}}]}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: t-site}, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}, topologyName: t-site}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3, borrowingLimit: 2}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch2}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 4}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3, lendingLimit: 1}]}]}], cohortName: t-branch2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3, lendingLimit: 2}]}]}], cohortName: t-branch1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}]}], cohortName: t-root, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-blue}, spec: {clusterQueue: t-q2}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 3, gang: 8, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '4'}, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 2, requests: {nvidia.com/gpu: 2}}
- {name: j2, at: 4000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 4, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block, kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j3, at: 5000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 4, gang: 7, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j4, at: 7000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 2, gang: 6, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: block}}
- {name: j5, at: 8000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 1, gang: 3, requests: {nvidia.com/gpu: 2}}
- {name: j6, at: 10000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 4, gang: 4, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '1'}, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: rack}}
- {name: j7, at: 11000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 4, gang: 3, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '3'}}
- {name: j8, at: 12000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 3, gang: 4, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '2'}, requests: {nvidia.com/gpu: 1}}
- {name: j9, at: 15000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 0, gang: 4, requests: {nvidia.com/gpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j10, at: 18000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 4, gang: 4, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '2'}, requests: {nvidia.com/gpu: 1}}
- {name: j11, at: 19000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 3, gang: 4, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '2'}, requests: {nvidia.com/gpu: 1}}
events:
- {at: 3000, cluster: c, removeNodes: [t-n1]}
- {at: 6000, cluster: c, removeNodes: [t-n0]}
- {at: 9000, cluster: c, delete: {kind: Job, name: j0, namespace: t-blue}}
- {at: 13000, cluster: c, delete: {kind: Job, name: j2, namespace: t-blue}}
- {at: 14000, cluster: c, removeNodes: [t-n2]}
- {at: 16000, cluster: c, delete: {kind: Job, name: j6, namespace: t-blue}}
- {at: 17000, cluster: c, delete: {kind: Job, name: j7, namespace: t-blue}}
