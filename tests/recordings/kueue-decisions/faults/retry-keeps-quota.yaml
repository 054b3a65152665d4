apiVersion: towtank/v1
name: retry-keeps-quota
until: 42.06
settings:
  autoscaler-scan: 100ms
targets:
- name: c
  nodes:
  - {name: t-n, labels: {zone: safe}, allocatable: {nvidia.com/gpu: 9}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, waitForPodsReady: {timeout: 15s, recoveryTimeout: 8s, requeuingStrategy: {timestamp: Eviction, backoffLimitCount: 2, backoffBaseSeconds: 10, backoffMaxSeconds: 21}}, admissionFairSharing: {usageHalfLifeTime: 60s, usageSamplingInterval: 20s, resourceWeights: {nvidia.com/gpu: 3}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-f}, spec: {}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ProvisioningRequestConfig, metadata: {name: t-capacity}, spec: {provisioningClassName: check-capacity.autoscaling.x-k8s.io, retryStrategy: {backoffLimitCount: 2, backoffBaseSeconds: 12, backoffMaxSeconds: 14}, parameters: {noRetry: 'true'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-capacity}, spec: {controllerName: kueue.x-k8s.io/provisioning-request, parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: t-capacity}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q}, spec: {namespaceSelector: {}, admissionChecksStrategy: {admissionChecks: [{name: t-capacity}]}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-f, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq, namespace: t-red}, spec: {clusterQueue: t-q}}
workload:
- {name: j0, at: 4.72, cluster: c, namespace: t-red, queue: lq, workloadPriority: 0, gang: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j1, at: 8.22, cluster: c, namespace: t-red, queue: lq, workloadPriority: 2, gang: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j2, at: 11.81, cluster: c, namespace: t-red, queue: lq, workloadPriority: 0, gang: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
events:
- {at: 15.31, cluster: c, delete: {kind: Job, name: j0, namespace: t-red}}
- {at: 38.56, cluster: c, delete: {kind: Job, name: j2, namespace: t-red}}
