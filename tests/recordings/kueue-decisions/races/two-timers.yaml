apiVersion: towtank/v1
name: two-timers
until: 99.49
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n1, labels: {zone: safe, pool: t-pool1}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n2, labels: {zone: risky, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n3, labels: {zone: risky, pool: t-pool1}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, waitForPodsReady: {timeout: 17s, recoveryTimeout: 8s, requeuingStrategy: {timestamp: Creation, backoffLimitCount: 2, backoffBaseSeconds: 10, backoffMaxSeconds: 18}}, admissionFairSharing: {usageHalfLifeTime: 60s, usageSamplingInterval: 20s, resourceWeights: {nvidia.com/gpu: 1}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-late}, spec: {}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool1}, spec: {nodeLabels: {pool: t-pool1}, nodeTaints: [{key: spot, effect: NoSchedule}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 2, lendingLimit: 0}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 5}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 1}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 2}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}, {coveredResources: [example.com/licence], flavors: [{name: t-late, resources: [{name: example.com/licence, nominalQuota: 1}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Never}, admissionChecksStrategy: {admissionChecks: [{name: t-late, onFlavors: [t-late]}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 2}]}, {name: t-pool1, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}], cohortName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-red}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 6.33, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 0, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: risky}, tolerations: [{key: spot, operator: Exists}]}}, {name: b, count: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}, tolerations: [{key: spot, operator: Exists}]}}, {name: c, count: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}]}
- {name: j1, at: 10.31, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, podSets: [{name: a, count: 1, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: safe}, tolerations: [{key: spot, operator: Exists}]}}, {name: b, count: 1, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: nowhere}, tolerations: [{key: spot, operator: Exists}]}}]}
- {name: j2, at: 15.08, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}, {name: b, count: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}, tolerations: [{key: spot, operator: Exists}]}}]}
- {name: j3, at: 20.0, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 3, podSets: [{name: a, count: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}, tolerations: [{key: spot, operator: Exists}]}}, {name: b, count: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}, {name: c, count: 1, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}, tolerations: [{key: spot, operator: Exists}]}}]}
- {name: j4, at: 30.79, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 2, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: risky}}}
- {name: j5, at: 49.48, cluster: c, namespace: t-red, queue: lq1, workloadPriority: 4, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}, tolerations: [{key: spot, operator: Exists}]}}
- {name: j6, at: 70.87, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}, tolerations: [{key: spot, operator: Exists}]}}
- {name: j7, at: 82.89, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
events:
- {at: 40.5, cluster: c, delete: {kind: Job, name: j0, namespace: t-red}}
- {at: 65.72, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-late}, spec: {controllerName: example.com/late}}]}
- {at: 86.51, cluster: c, removeNodes: [t-n2, t-n3]}
- {at: 90.32, cluster: c, delete: {kind: Job, name: j2, namespace: t-red}}
