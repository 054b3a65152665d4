apiVersion: towtank/v1
name: waitforpodsready
until: 115.49
settings:
  autoscaler-scan: 100ms
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, waitForPodsReady: {timeout: 17s, recoveryTimeout: 8s, requeuingStrategy: {timestamp: Creation, backoffLimitCount: 2, backoffBaseSeconds: 10, backoffMaxSeconds: 18}}, admissionFairSharing: {usageHalfLifeTime: 60s, usageSamplingInterval: 20s, resourceWeights: {nvidia.com/gpu: 1}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-branch0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority, maxPriorityThreshold: 0}}, admissionChecksStrategy: {admissionChecks: [{name: t-capacity}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ProvisioningRequestConfig, metadata: {name: t-capacity}, spec: {provisioningClassName: check-capacity.autoscaling.x-k8s.io, retryStrategy: {backoffLimitCount: 0, backoffBaseSeconds: 8, backoffMaxSeconds: 16}, parameters: {noRetry: 'true'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-capacity}, spec: {controllerName: kueue.x-k8s.io/provisioning-request, parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: t-capacity}}}
workload:
- {name: j0, at: 11.46, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j1, at: 14.96, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j2, at: 18.46, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 2, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j3, at: 21.96, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, gang: 6, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j4, at: 25.58, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 5, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j5, at: 35.24, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j6, at: 56.66, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 1, gang: 1, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: safe}}}
- {name: j7, at: 60.96, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j8, at: 79.25, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j9, at: 90.75, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 3, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
events:
- {at: 46.84, cluster: c, delete: {kind: Job, name: j0, namespace: t-red}}
- {at: 64.49, cluster: c, delete: {kind: Job, name: j2, namespace: t-red}}
- {at: 74.7, cluster: c, delete: {kind: Job, name: j1, namespace: t-red}}
- {at: 94.83, cluster: c, delete: {kind: Job, name: j4, namespace: t-red}}
- {at: 99.62, cluster: c, delete: {kind: Job, name: j5, namespace: t-red}}
- {at: 103.75, cluster: c, delete: {kind: Job, name: j6, namespace: t-red}}
- {at: 108.32, cluster: c, delete: {kind: Job, name: j7, namespace: t-red}}
