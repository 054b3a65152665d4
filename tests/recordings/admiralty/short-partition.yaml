apiVersion: towtank/v1
name: short-partition
description: The source cannot reach one of two targets for fifteen seconds, which is less than any timeout.
until: 90s
targets:
  - name: t
    count: 2
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - {name: before, requests: {cpu: 1, memory: 1Gi}}
  - {name: during, at: 8s, count: 2, every: 1s, requests: {cpu: 1, memory: 1Gi}}
  - {name: after, at: 40s, requests: {cpu: 1, memory: 1Gi}}
events:
  - {at: 6s, cluster: t-1, partition: source, for: 15s}
