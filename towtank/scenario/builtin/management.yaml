apiVersion: towtank/v1
name: management
description: One management cluster over three regions. A Target serves one team's namespace, a ClusterTarget all.
until: 2m
sources:
  - name: hub
    targets:
      - {cluster: eu, namespaces: [shop]}
      - {cluster: us, kind: ClusterTarget}
targets:
  - name: eu
    count: 2
    latency: 15ms
    namespaces: [shop]
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
  - name: us
    latency: 45ms
    namespaces: [shop, research]
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - {name: storefront, kind: Deployment, namespace: shop, count: 6, requests: {cpu: 2, memory: 4Gi}}
  - {name: notebook, namespace: research, at: 2s, count: 2, requests: {cpu: 4, memory: 8Gi}}
