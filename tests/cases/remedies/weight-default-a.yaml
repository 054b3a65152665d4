# The LocalQueue b has the greater weight, so its later jobs go first.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    manifests:
      - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, admissionFairSharing: {usageHalfLifeTime: 10m, usageSamplingInterval: 10s}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: f}, spec: {}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: a}, spec: {namespaceSelector: {}, admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: a, namespace: default}, spec: {clusterQueue: a}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: b, namespace: default}, spec: {clusterQueue: a, fairSharing: {weight: '20'}}}
workload:
  - {name: first, cluster: c, queue: a, runFor: 20s, requests: {nvidia.com/gpu: 8}}
  - {name: many, cluster: c, queue: b, runFor: 60s, requests: {nvidia.com/gpu: 8}, at: 4s, count: 3, every: 2s}
  - {name: late, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 8}, at: 2s}
