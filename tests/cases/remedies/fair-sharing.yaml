# b's older jobs take all that the cohort has, time after time.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    manifests:
      - {apiVersion: config.kueue.x-k8s.io/v1beta1, kind: Configuration, integrations: {frameworks: [batch/job]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: f}, spec: {}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: all}, spec: {resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: a}, spec: {namespaceSelector: {}, cohortName: all, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: a, namespace: default}, spec: {clusterQueue: a}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: b}, spec: {namespaceSelector: {}, cohortName: all, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: b, namespace: default}, spec: {clusterQueue: b}}
workload:
  - {name: many, cluster: c, queue: b, runFor: 60s, requests: {nvidia.com/gpu: 4}, count: 3, every: 1s}
  - {name: long, cluster: c, queue: b, runFor: 200s, requests: {nvidia.com/gpu: 4}}
  - {name: late, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 4}, at: 5s}
