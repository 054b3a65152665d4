# The gang needs two nodes, and each rack has one.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: r1, labels: {gpu: h100, rack: r1}, allocatable: {nvidia.com/gpu: 4}}
      - {name: r2, labels: {gpu: h100, rack: r2}, allocatable: {nvidia.com/gpu: 4}}
    manifests:
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: racks}, spec: {levels: [{nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: f}, spec: {nodeLabels: {gpu: h100}, topologyName: racks}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: a}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: f, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}]}}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: a, namespace: default}, spec: {clusterQueue: a}}
workload:
  - {name: late, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 4}, gang: 2, annotations: {kueue.x-k8s.io/podset-required-topology: rack}}
