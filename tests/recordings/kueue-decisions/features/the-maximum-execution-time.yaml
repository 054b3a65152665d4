apiVersion: towtank/v1
name: the-maximum-execution-time
until: 78.01
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}, waitForPodsReady: {timeout: 12s, recoveryTimeout: 10s, requeuingStrategy: {timestamp: Creation, backoffLimitCount: 1, backoffBaseSeconds: 9, backoffMaxSeconds: 12}}, admissionFairSharing: {usageHalfLifeTime: 120s, usageSamplingInterval: 20s, resourceWeights: {nvidia.com/gpu: 3}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size0}, spec: {nodeLabels: {size: t-size0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 3}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, lendingLimit: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 3}]}]}], fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, fairSharing: {weight: '0'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 3}]}]}], cohortName: t-branch1, admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 3}]}]}], cohortName: t-branch0, admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-blue}, spec: {clusterQueue: t-q1, fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq3, namespace: t-blue}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 6.69, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, gang: 3, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '20'}, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j1, at: 10.71, cluster: c, namespace: t-blue, queue: lq3, workloadPriority: 4, gang: 1, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j2, at: 15.55, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}, {name: b, count: 2, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}]}
- {name: j3, at: 20.32, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 1, gang: 3, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j4, at: 31.52, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 1, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '21'}, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j5, at: 35.68, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 3, gang: 1, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j6, at: 39.18, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 1, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '17'}, requests: {nvidia.com/gpu: 2, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j7, at: 42.92, cluster: c, namespace: t-blue, queue: lq3, workloadPriority: 1, gang: 3, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j8, at: 47.3, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 3, gang: 3, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j9, at: 56.67, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 1, gang: 3, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
events:
- {at: 63.07, cluster: c, delete: {kind: Job, name: j3, namespace: t-blue}}
- {at: 74.51, cluster: c, delete: {kind: Job, name: j0, namespace: t-red}}
