apiVersion: towtank/v1
name: back-after-a-retry-again
until: 85.43
settings:
  autoscaler-scan: 100ms
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, waitForPodsReady: {timeout: 16s, recoveryTimeout: 9s, requeuingStrategy: {timestamp: Eviction, backoffLimitCount: 1, backoffBaseSeconds: 10, backoffMaxSeconds: 19}}, admissionFairSharing: {usageHalfLifeTime: 30s, usageSamplingInterval: 20s, resourceWeights: {nvidia.com/gpu: 1}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [blue]}]}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}], queueingStrategy: StrictFIFO, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Never}, admissionChecksStrategy: {admissionChecks: [{name: t-capacity}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: guest, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ProvisioningRequestConfig, metadata: {name: t-capacity}, spec: {provisioningClassName: check-capacity.autoscaling.x-k8s.io, retryStrategy: {backoffLimitCount: 2, backoffBaseSeconds: 9, backoffMaxSeconds: 16}, parameters: {noRetry: 'true'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-capacity}, spec: {controllerName: kueue.x-k8s.io/provisioning-request, parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: t-capacity}}}
workload:
- {name: j0, at: 10.07, cluster: c, namespace: t-red, workloadPriority: 4, gang: 3, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '23'}, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j1, at: 14.76, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 1, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j2, at: 19.52, cluster: c, namespace: t-red, workloadPriority: 0, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j3, at: 26.85, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 0, gang: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j4, at: 37.66, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 1, gang: 4, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '13'}, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j5, at: 41.56, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 4, gang: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j6, at: 50.16, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 3, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j7, at: 53.67, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 4, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j8, at: 69.39, cluster: c, namespace: t-red, workloadPriority: 0, gang: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j9, at: 77.78, cluster: c, namespace: t-blue, queue: guest, workloadPriority: 0, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
events:
- {at: 45.42, cluster: c, delete: {kind: Job, name: j2, namespace: t-red}}
- {at: 57.44, cluster: c, delete: {kind: Job, name: j3, namespace: t-blue}}
- {at: 60.94, cluster: c, delete: {kind: Job, name: j0, namespace: t-red}}
- {at: 64.78, cluster: c, delete: {kind: Job, name: j1, namespace: t-blue}}
- {at: 73.09, cluster: c, apply: [{apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: red}}}]}
- {at: 81.88, cluster: c, delete: {kind: Job, name: j5, namespace: t-blue}}
