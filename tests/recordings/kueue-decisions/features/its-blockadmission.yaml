apiVersion: towtank/v1
name: its-blockadmission
until: 150.49
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, waitForPodsReady: {timeout: 17s, recoveryTimeout: 10s, requeuingStrategy: {timestamp: Eviction, backoffLimitCount: 2, backoffBaseSeconds: 8, backoffMaxSeconds: 19}, blockAdmission: true}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-late}, spec: {}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3, lendingLimit: 1}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3, lendingLimit: 0}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 1}]}]}, {coveredResources: [example.com/licence], flavors: [{name: t-late, resources: [{name: example.com/licence, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, admissionChecksStrategy: {admissionChecks: [{name: t-late, onFlavors: [t-late]}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
workload:
- {name: j0, at: 5.0, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j1, at: 10.08, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 2, gang: 1, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j2, at: 15.39, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 0, gang: 2, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j3, at: 36.62, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j4, at: 81.41, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 0, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j5, at: 86.48, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, gang: 1, requests: {nvidia.com/gpu: 2}, spec: {nodeSelector: {zone: nowhere}}}
- {name: j6, at: 105.38, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 5, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j7, at: 127.43, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, gang: 6, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
- {name: j8, at: 132.9, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, gang: 3, requests: {nvidia.com/gpu: 1}, spec: {nodeSelector: {zone: safe}}}
events:
- {at: 25.5, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-late}, spec: {controllerName: example.com/late}}]}
- {at: 64.67, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 1}]}]}, {coveredResources: [example.com/licence], flavors: [{name: t-late, resources: [{name: example.com/licence, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, admissionChecksStrategy: {admissionChecks: [{name: t-late, onFlavors: [t-late]}]}, stopPolicy: Hold}}]}
- {at: 68.56, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 1, lendingLimit: 1}]}]}, {coveredResources: [example.com/licence], flavors: [{name: t-late, resources: [{name: example.com/licence, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, admissionChecksStrategy: {admissionChecks: [{name: t-late, onFlavors: [t-late]}]}, stopPolicy: None}}]}
- {at: 98.63, cluster: c, delete: {kind: Job, name: j2, namespace: t-blue}}
- {at: 122.59, cluster: c, delete: {kind: Job, name: j1, namespace: t-blue}}
