apiVersion: towtank/v1
name: fair-sharing-with-lessthanorequaltofinalshare
until: 16999
targets:
- name: c
  nodes:
  - {name: t-n0, labels: {zone: safe, pool: t-pool0, size: t-size0}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  - {name: t-n1, labels: {zone: safe, pool: t-pool0, size: t-size1}, allocatable: {cpu: 500, nvidia.com/gpu: 500}}
  manifests:
  - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}, controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-late}, spec: {}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-blue, labels: {team: blue}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: t-red, labels: {team: red}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-pool0}, spec: {nodeLabels: {pool: t-pool0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size0}, spec: {nodeLabels: {size: t-size0}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: t-size1}, spec: {nodeLabels: {size: t-size1}, nodeTaints: [{key: spot, effect: NoSchedule}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-root}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 4}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 3}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch0}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, lendingLimit: 0}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 2, borrowingLimit: 4}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 4}]}]}]}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: t-branch1}, spec: {parentName: t-root, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 3}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 3, borrowingLimit: 1, lendingLimit: 3}]}]}], fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 3}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 2, lendingLimit: 0}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, admissionChecksStrategy: {admissionChecks: [{name: t-approval}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q1}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 2, lendingLimit: 0}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 4}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 4}]}]}, {coveredResources: [example.com/licence], flavors: [{name: t-late, resources: [{name: example.com/licence, nominalQuota: 1}]}]}], cohortName: t-branch0, preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}, fairSharing: {weight: '3'}, admissionChecksStrategy: {admissionChecks: [{name: t-late, onFlavors: [t-late]}]}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q2}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 2, lendingLimit: 0}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 5}]}]}], cohortName: t-root, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}, flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}, fairSharing: {weight: '2'}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq0, namespace: t-red}, spec: {clusterQueue: t-q0}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq1, namespace: t-blue}, spec: {clusterQueue: t-q1}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: lq2, namespace: t-blue}, spec: {clusterQueue: t-q2}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-approval}, spec: {controllerName: example.com/approval}}
workload:
- {name: j0, at: 1000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 0, gang: 4, runFor: 10947, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j1, at: 2000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 4, gang: 4, runFor: 6777, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j2, at: 3000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 1, gang: 2, runFor: 10609, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j3, at: 5000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 3, gang: 1, runFor: 7522, requests: {nvidia.com/gpu: 2, cpu: 2}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j4, at: 6000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 4, gang: 1, runFor: 6545, requests: {nvidia.com/gpu: 2, cpu: 2}}
- {name: j5, at: 7000, cluster: c, namespace: t-blue, queue: lq2, workloadPriority: 2, gang: 3, completions: 4, runFor: 4152, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j6, at: 9000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 1, gang: 4, completions: 6, runFor: 1595, requests: {nvidia.com/gpu: 1, cpu: 1}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j7, at: 10000, cluster: c, namespace: t-blue, queue: lq1, workloadPriority: 0, gang: 8, runFor: 8266, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j8, at: 12000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 2, gang: 2, runFor: 6889, requests: {nvidia.com/gpu: 2, cpu: 2}}
- {name: j9, at: 13000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 3, completions: 4, runFor: 4093, requests: {nvidia.com/gpu: 2, cpu: 1}, spec: {tolerations: [{key: spot, operator: Exists}]}}
- {name: j10, at: 14000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 4, gang: 4, completions: 6, runFor: 1589, requests: {nvidia.com/gpu: 1, cpu: 1}}
- {name: j11, at: 15000, cluster: c, namespace: t-red, queue: lq0, workloadPriority: 0, gang: 3, completions: 4, runFor: 4425, requests: {nvidia.com/gpu: 1, cpu: 2}, spec: {tolerations: [{key: spot, operator: Exists}]}}
events:
- {at: 4000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: t-q0}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: t-pool0, resources: [{name: nvidia.com/gpu, nominalQuota: 3}]}]}, {coveredResources: [cpu], flavors: [{name: t-size0, resources: [{name: cpu, nominalQuota: 3}]}, {name: t-size1, resources: [{name: cpu, nominalQuota: 2, lendingLimit: 0}]}]}], cohortName: t-branch1, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}}}]}
- {at: 8000, cluster: c, delete: {kind: Job, name: j1, namespace: t-blue}}
- {at: 11000, cluster: c, apply: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: t-late}, spec: {controllerName: example.com/late}}]}
