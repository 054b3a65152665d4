apiVersion: towtank/v1
name: provisioningrequest
until: 99.15
settings:
  autoscaler-scan: 100ms
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n1, labels: {zone: safe, pool: t-pool1}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, waitForPodsReady: {timeout: 17s, recoveryTimeout: 8s, requeuingStrategy: {timestamp: Creation, backoffLimitCount: 2, backoffBaseSeconds: 10, backoffMaxSeconds: 18}}, admissionFairSharing: {usageHalfLifeTime: 60s, usageSamplingInterval: 20s, resourceWeights: {nvidia.com/gpu: 1}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool1}, spec: {nodeLabels: {pool: t-pool1}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}, {name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 12}]}]}], flavorFungibility: {whenCanBorrow: MayStopSearch, whenCanPreempt: MayStopSearch}, admissionChecksStrategy: {admissionChecks: [{name: t-capacity}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-blue}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ProvisioningRequestConfig, metadata: {name: t-capacity}, spec: {provisioningClassName: check-capacity.autoscaling.x-k8s.io, retryStrategy: {backoffLimitCount: 1, backoffBaseSeconds: 7, backoffMaxSeconds: 16}, parameters: {noRetry: 'true'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-capacity}, spec: {controllerName: kueue.x-k8s.io/provisioning-request, parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: t-capacity}}}
workload:
- {name: j0, at: 12.46, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 4, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j1, at: 22.6, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 4, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j2, at: 32.66, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 2, gang: 2, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j3, at: 37.05, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 4, gang: 1, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j4, at: 47.84, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 4, gang: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j5, at: 51.88, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 2, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j6, at: 71.12, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 3, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j7, at: 79.41, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 1, gang: 2, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j8, at: 84.14, cluster: c, namespace: t-blue, queue: lq0, workloadPriority: 2, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
events:
- {at: 63.94, cluster: c, delete: {kind: Job, name: j2, namespace: t-blue}}
- {at: 75.91, cluster: c, delete: {kind: Job, name: j4, namespace: t-blue}}
- {at: 95.61, cluster: c, delete: {kind: Job, name: j6, namespace: t-blue}}
