apiVersion: towtank/v1
name: unconstrained-topology
until: 9999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {pool: t-pool0, block: b1, rack: r11}, allocatable: {cpu: 8, nvidia.com/gpu: 3}}
  - {name: t-n1, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 6, nvidia.com/gpu: 3}}
  - {name: t-n2, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 8, nvidia.com/gpu: 4}}
  - {name: t-n3, labels: {pool: t-pool0, block: b0, rack: r00}, allocatable: {cpu: 8, nvidia.com/gpu: 3}}
  - {name: t-n4, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 2, nvidia.com/gpu: 1}}
  - {name: t-n5, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 4, nvidia.com/gpu: 1}, running: [{name: agent, requests: {nvidia.com/gpu: 1}}]}
  - {name: t-n6, labels: {pool: t-pool0, block: b1, rack: r10}, allocatable: {cpu: 3, nvidia.com/gpu: 1}}
  - {name: t-n7, labels: {pool: t-pool0, block: b1, rack: r11}, allocatable: {cpu: 10, nvidia.com/gpu: 4}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: t-site}, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}, topologyName: t-site}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 0}, {name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 5}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 9}, {name: nvidia.com/gpu, nominalQuota: 13}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Never}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 7, borrowingLimit: 0}, {name: nvidia.com/gpu, nominalQuota: 10, lendingLimit: 9}]}]}], cohortName: t-root, queueingStrategy: StrictFIFO, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Never}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 2, completions: 3, runFor: 5222, requests: {nvidia.com/gpu: 1, cpu: 2}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, gang: 4, completions: 6, runFor: 3694, requests: {nvidia.com/gpu: 2, cpu: 1}, annotations: {kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}}
- {name: j2, at: 3000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 1, runFor: 8211, requests: {nvidia.com/gpu: 2, cpu: 2}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}
- {name: j3, at: 4000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 0, podSets: [{name: a, count: 3, requests: {nvidia.com/gpu: 2, cpu: 2}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true', kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '3'}, runFor: 9600}, {name: b, count: 4, requests: {nvidia.com/gpu: 1, cpu: 2}, annotations: {kueue.x-k8s.io/podset-required-topology: rack, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}, runFor: 3497}]}
- {name: j4, at: 5000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, gang: 4, completions: 6, runFor: 4282, requests: {nvidia.com/gpu: 1, cpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block}}
- {name: j5, at: 6000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 4, completions: 5, runFor: 3768, requests: {nvidia.com/gpu: 1, cpu: 2}, annotations: {kueue.x-k8s.io/podset-required-topology: rack}}
- {name: j6, at: 7000, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 2, cpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block, kueue.x-k8s.io/podset-group-name: all}, runFor: 3359}, {name: b, count: 2, requests: {nvidia.com/gpu: 2, cpu: 2}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block, kueue.x-k8s.io/podset-group-name: all}, runFor: 6287}, {name: c, count: 5, requests: {nvidia.com/gpu: 1, cpu: 2}, annotations: {kueue.x-k8s.io/podset-preferred-topology: rack}, runFor: 4963}]}
- {name: j7, at: 8000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 0, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 1, cpu: 2}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}, runFor: 3340}, {name: b, count: 3, requests: {nvidia.com/gpu: 1, cpu: 1}, annotations: {kueue.x-k8s.io/podset-preferred-topology: block}, runFor: 4361}]}
- {name: j8, at: 9000, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, podSets: [{name: a, count: 4, requests: {nvidia.com/gpu: 1, cpu: 1}, annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}, runFor: 7036}, {name: b, count: 2, requests: {nvidia.com/gpu: 1, cpu: 1}, annotations: {kueue.x-k8s.io/podset-required-topology: block, kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: '2'}, runFor: 6672}]}
events: []
