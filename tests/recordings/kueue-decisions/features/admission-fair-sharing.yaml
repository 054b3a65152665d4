apiVersion: towtank/v1
name: admission-fair-sharing
until: 116.3
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, waitForPodsReady: {timeout: 16s, recoveryTimeout: 9s, requeuingStrategy: {timestamp: Eviction, backoffLimitCount: 1, backoffBaseSeconds: 10, backoffMaxSeconds: 19}}, admissionFairSharing: {usageHalfLifeTime: 30s, usageSamplingInterval: 20s, resourceWeights: {nvidia.com/gpu: 1}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: cpu, nominalQuota: 16}, {name: nvidia.com/gpu, nominalQuota: 10}]}]}], admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-red}, spec: {clusterQueue: t-q0}}
workload:
- {name: j0, at: 5.14, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 4, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}, {name: b, count: 2, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}]}
- {name: j1, at: 13.14, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j2, at: 25.46, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 1, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}, {name: b, count: 1, requests: {nvidia.com/gpu: 2, cpu: 2}, spec: {nodeSelector: {zone: safe}}}]}
- {name: j3, at: 31.4, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 0, gang: 2, requests: {nvidia.com/gpu: 2, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j4, at: 36.94, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 2, gang: 4, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '24'}, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j5, at: 41.95, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}, {name: b, count: 2, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}]}
- {name: j6, at: 45.66, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j7, at: 51.66, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 4, gang: 4, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '17'}, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j8, at: 55.9, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j9, at: 70.0, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}, {name: b, count: 2, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}]}
- {name: j10, at: 81.3, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 1, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}, {name: b, count: 1, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {nodeSelector: {zone: safe}}}, {name: c, count: 2, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}]}
events:
- {at: 61.08, cluster: c, delete: {kind: Job, name: j0, namespace: t-blue}}
- {at: 75.39, cluster: c, delete: {kind: Job, name: j1, namespace: t-blue}}
- {at: 94.63, cluster: c, delete: {kind: Job, name: j2, namespace: t-red}}
- {at: 100.09, cluster: c, delete: {kind: Job, name: j6, namespace: t-blue}}
- {at: 107.85, cluster: c, delete: {kind: Job, name: j7, namespace: t-blue}}
- {at: 112.81, cluster: c, delete: {kind: Job, name: j10, namespace: t-red}}
