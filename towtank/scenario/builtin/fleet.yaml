apiVersion: towtank/v1
name: fleet
description: A working fleet of any size. One target lacks an urgent pod's account, and four pods race for new nodes.
until: 140s
remedy: {with: [hardened]}
targets:
  - name: pool
    count: 9
    latency: 10ms
    serviceAccounts: [trainer]
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
  - name: spare
    latency: 10ms
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  # Larger than any node, until the event below.
  - {name: train, count: 4, requests: {cpu: 24, memory: 32Gi}}
  # It fits nowhere. If it fitted everywhere it would race on each target in turn, for 30 s each.
  - {name: urgent, at: 20s, priority: 1000, requests: {cpu: 48, memory: 64Gi}, spec: {serviceAccountName: trainer}}
  - {name: web, at: 25s, count: 8, every: 10s, requests: {cpu: 500m, memory: 1Gi}}
events:
  - {at: 22s, cluster: pool-0, addNodes: [{name: large, count: 4, allocatable: {cpu: 32, memory: 128Gi}}]}
  - {at: 45s, deletePod: urgent}
