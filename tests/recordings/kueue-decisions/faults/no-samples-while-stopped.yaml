apiVersion: towtank/v1
name: no-samples-while-stopped
until: 53.5
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, waitForPodsReady: {timeout: 17s, recoveryTimeout: 10s, requeuingStrategy: {timestamp: Eviction, backoffLimitCount: 2, backoffBaseSeconds: 9, backoffMaxSeconds: 21}}, admissionFairSharing: {usageHalfLifeTime: 120s, usageSamplingInterval: 20s, resourceWeights: {nvidia.com/gpu: 3}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size0}, spec: {nodeLabels: {size: t-size0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 12}]}]}], admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-red}, spec: {clusterQueue: t-q0}}
workload:
- {name: j0, at: 6.44, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 0, gang: 1, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j1, at: 10.14, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 4, gang: 3, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j2, at: 20.01, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 3, gang: 3, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j3, at: 25.01, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 4, gang: 1, requests: {nvidia.com/gpu: 2, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j4, at: 30.0, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 2, gang: 3, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j5, at: 35.0, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, gang: 1, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j6, at: 40.0, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 3, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j7, at: 45.0, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 3, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
events:
- {at: 15.0, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 12}]}]}], admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}, stopPolicy: HoldAndDrain}}]}
- {at: 50.0, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 12}]}]}], admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}, stopPolicy: None}}]}
