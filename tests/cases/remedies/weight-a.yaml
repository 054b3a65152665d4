# b has the greater weight, so its later jobs go first.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    manifests:
      - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: f}, spec: {}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: all}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: a}, spec: {namespaceSelector: {}, cohortName: all, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: a, namespace: default}, spec: {clusterQueue: a}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: b}, spec: {namespaceSelector: {}, cohortName: all, fairSharing: {weight: '4'}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: b, namespace: default}, spec: {clusterQueue: b}}
workload:
  - {name: many, cluster: c, queue: b, runFor: 60s, requests: {nvidia.com/gpu: 8}, count: 3, every: 5s}
  - {name: late, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 8}, at: 2s}
