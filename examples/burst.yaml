apiVersion: towtank/v1
name: burst
description: A hundred small pods at once, on ten clusters with room for all of them.
targets:
  - name: pool
    count: 10
    latency: 20ms
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - {name: task, count: 100, runFor: 1m, requests: {cpu: 2, memory: 4Gi}}
