apiVersion: towtank/v1
name: its-blockadmission
until: 79.5
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, waitForPodsReady: {timeout: 17s, recoveryTimeout: 9s, requeuingStrategy: {timestamp: Eviction, backoffLimitCount: 1, backoffBaseSeconds: 9, backoffMaxSeconds: 23}, blockAdmission: true}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 5, borrowingLimit: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 3.5, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j1, at: 7.0, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j2, at: 14.01, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, gang: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j3, at: 17.51, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j4, at: 25.07, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 4, gang: 2, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '22'}, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j5, at: 32.07, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, gang: 1, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '20'}, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j6, at: 42.58, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 3, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j7, at: 46.08, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j8, at: 58.5, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 4, gang: 1, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j9, at: 69.01, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 3, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j10, at: 76.01, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 3, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '16'}, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
events:
- {at: 10.51, cluster: c, delete: {kind: Job, name: j0, namespace: t-red}}
- {at: 21.01, cluster: c, delete: {kind: Job, name: j1, namespace: t-red}}
- {at: 28.57, cluster: c, delete: {kind: Job, name: j3, namespace: t-red}}
- {at: 35.58, cluster: c, delete: {kind: Job, name: j4, namespace: t-red}}
- {at: 39.08, cluster: c, delete: {kind: Job, name: j2, namespace: t-red}}
- {at: 49.58, cluster: c, delete: {kind: Job, name: j6, namespace: t-red}}
- {at: 62.0, cluster: c, delete: {kind: Job, name: j7, namespace: t-red}}
- {at: 65.51, cluster: c, delete: {kind: Job, name: j5, namespace: t-red}}
- {at: 72.51, cluster: c, delete: {kind: Job, name: j8, namespace: t-red}}
