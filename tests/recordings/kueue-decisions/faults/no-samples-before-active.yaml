apiVersion: towtank/v1
name: no-samples-before-active
until: 104.26
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanInitialShare]}, waitForPodsReady: {timeout: 17s, recoveryTimeout: 9s, requeuingStrategy: {timestamp: Eviction, backoffLimitCount: 1, backoffBaseSeconds: 9, backoffMaxSeconds: 13}}, admissionFairSharing: {usageHalfLifeTime: 60s, usageSamplingInterval: 20s, resourceWeights: {nvidia.com/gpu: 3}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size0}, spec: {nodeLabels: {size: t-size0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0, lendingLimit: 0}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 0, lendingLimit: 0}]}]}], fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-branch0, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0, lendingLimit: 0}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 0, borrowingLimit: 2, lendingLimit: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch2}, spec: {parentName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 9, lendingLimit: 1}]}]}], cohortName: t-branch0, admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}, fairSharing: {weight: '0.5'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [red]}]}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 9}]}]}, {coveredResources: [example.com/licence], flavors: [{name: t-late, resources: [{name: example.com/licence, nominalQuota: 1}]}]}], cohortName: t-root, admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q0, fairSharing: {weight: '0'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-red}, spec: {clusterQueue: t-q1, fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq3, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: guest, namespace: t-red}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 6.65, cluster: c, namespace: t-red, queue: guest, workloadPriority: 1, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j1, at: 10.99, cluster: c, namespace: t-red, queue: guest, workloadPriority: 2, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j2, at: 15.0, cluster: c, namespace: t-red, queue: guest, workloadPriority: 0, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j3, at: 20.05, cluster: c, namespace: t-blue, queue: lq3, workloadPriority: 4, gang: 2, requests: {nvidia.com/gpu: 2, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j4, at: 25.0, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j5, at: 35.0, cluster: c, namespace: t-red, queue: guest, workloadPriority: 4, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j6, at: 41.31, cluster: c, namespace: t-blue, queue: lq3, workloadPriority: 2, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j7, at: 61.11, cluster: c, namespace: t-red, queue: guest, workloadPriority: 4, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j8, at: 66.35, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 2, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j9, at: 70.86, cluster: c, namespace: t-red, queue: guest, workloadPriority: 1, gang: 2, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j10, at: 74.54, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 2, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j11, at: 89.05, cluster: c, namespace: t-blue, queue: lq3, workloadPriority: 0, gang: 4, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {nodeSelector: {zone: safe}}}
events:
- {at: 30.0, cluster: c, apply: [{apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: blue}}}]}
- {at: 47.1, cluster: c, delete: {kind: Job, name: j4, namespace: t-blue}}
- {at: 56.27, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-late}, spec: {}}]}
- {at: 78.96, cluster: c, delete: {kind: Job, name: j3, namespace: t-blue}}
- {at: 83.92, cluster: c, delete: {kind: Job, name: j5, namespace: t-red}}
- {at: 92.66, cluster: c, delete: {kind: Job, name: j8, namespace: t-red}}
- {at: 96.35, cluster: c, delete: {kind: Job, name: j7, namespace: t-red}}
- {at: 100.18, cluster: c, delete: {kind: Job, name: j6, namespace: t-blue}}
