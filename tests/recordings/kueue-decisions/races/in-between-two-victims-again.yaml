apiVersion: towtank/v1
name: in-between-two-victims-again
until: 18998
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}], fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 3}]}]}], fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, admissionChecksStrategy: {admissionChecks: [{name: t-approval}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 2}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '0'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q3}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-red}, spec: {clusterQueue: t-q2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq3, namespace: t-red}, spec: {clusterQueue: t-q3}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 3, gang: 4, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '3'}, runFor: 5340, requests: {nvidia.com/gpu: 1}}
- {name: j1, at: 2000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 4, gang: 6, runFor: 9227, requests: {nvidia.com/gpu: 1}}
- {name: j2, at: 4000, cluster: c, namespace: t-red, workloadPriority: 2, gang: 2, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '1'}, runFor: 7393, requests: {nvidia.com/gpu: 1}}
- {name: j3, at: 7000, cluster: c, namespace: t-red, queue: lq3, workloadPriority: 2, gang: 3, runFor: 7882, requests: {nvidia.com/gpu: 2}}
- {name: j4, at: 8000, cluster: c, namespace: t-red, workloadPriority: 1, gang: 5, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '4'}, runFor: 6984, requests: {nvidia.com/gpu: 1}}
- {name: j5, at: 9000, cluster: c, namespace: t-red, queue: lq3, workloadPriority: 0, gang: 8, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '5'}, runFor: 8380, requests: {nvidia.com/gpu: 1}}
- {name: j6, at: 10000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 1, gang: 7, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '6'}, runFor: 6520, requests: {nvidia.com/gpu: 1}}
- {name: j7, at: 12000, cluster: c, namespace: t-red, workloadPriority: 1, gang: 1, runFor: 3076, requests: {nvidia.com/gpu: 2}}
- {name: j8, at: 13000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 4, gang: 6, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '4'}, runFor: 3076, requests: {nvidia.com/gpu: 2}}
- {name: j9, at: 14000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 0, gang: 5, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '4'}, runFor: 7164, requests: {nvidia.com/gpu: 1}}
- {name: j10, at: 16000, cluster: c, namespace: t-red, queue: lq3, workloadPriority: 4, gang: 4, runFor: 8823, requests: {nvidia.com/gpu: 1}}
- {name: j11, at: 17000, cluster: c, namespace: t-red, queue: lq2, workloadPriority: 3, gang: 3, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '2'}, runFor: 10858, requests: {nvidia.com/gpu: 1}}
events:
- {at: 3000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 2}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '0'}, stopPolicy: HoldAndDrain}}]}
- {at: 5000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 2}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '0'}, stopPolicy: None}}]}
- {at: 6000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, borrowingLimit: 2}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: Never, reclaimWithinCohort: Any}, fairSharing: {weight: '0'}, stopPolicy: None}}]}
- {at: 11000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}}}]}
- {at: 15000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 9}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}}}]}
