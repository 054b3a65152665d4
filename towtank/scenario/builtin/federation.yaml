apiVersion: towtank/v1
name: federation
description: Two laboratories, each a source with nodes of its own, share their clusters and a common pool.
until: 2m
sources:
  - name: lab
    count: 2
    targets: [{cluster: lab}, {cluster: shared}]
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
targets:
  - name: shared
    count: 2
    latency: 20ms
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - {name: genome, source: lab-0, count: 6, every: 1s, requests: {cpu: 2, memory: 4Gi}}
  - {name: climate, source: lab-1, count: 6, every: 1s, requests: {cpu: 2, memory: 4Gi}}
