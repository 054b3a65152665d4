# b never needs more than 2 of its 6 GPUs, and its lendingLimit must come down with its quota.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    manifests:
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: f}, spec: {}}
      - {apiVersion: kueue.x-k8s.io/v1beta1, kind: ClusterQueue, metadata: {name: a}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta1, kind: LocalQueue, metadata: {name: a, namespace: default}, spec: {clusterQueue: a}}
      - {apiVersion: kueue.x-k8s.io/v1beta1, kind: ClusterQueue, metadata: {name: b}, spec: {namespaceSelector: {}, cohort: elsewhere, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 6, lendingLimit: 6}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta1, kind: LocalQueue, metadata: {name: b, namespace: default}, spec: {clusterQueue: b}}
workload:
  - {name: first, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 2}}
  - {name: late, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 2}, at: 5s}
  - {name: other, cluster: c, queue: b, runFor: 100s, requests: {nvidia.com/gpu: 2}}
