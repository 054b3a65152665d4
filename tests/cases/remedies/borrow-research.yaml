# b is idle, but the cohort above a may borrow nothing.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    manifests:
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: f}, spec: {}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: research}, spec: {parentName: all, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 0}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: a}, spec: {namespaceSelector: {}, cohortName: research, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: a, namespace: default}, spec: {clusterQueue: a}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: b}, spec: {namespaceSelector: {}, cohortName: all, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 6}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: b, namespace: default}, spec: {clusterQueue: b}}
workload:
  - {name: first, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 2}}
  - {name: late, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 2}, at: 5s}
