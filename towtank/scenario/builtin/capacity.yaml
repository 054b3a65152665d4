apiVersion: towtank/v1
name: capacity
description: Pods arrive at random on a roomy fleet, so only scheduling limits it. Made for towtank sweep.
until: 10m
targets:
  - name: pool
    count: 3
    latency: 10ms
    nodes: [{name: node, count: 4, allocatable: {cpu: 64, memory: 256Gi, pods: 1000}}]
workload:
  - name: job
    arrivals: {pattern: poisson, rate: 0.5, for: 5m}
    requests: {cpu: 100m, memory: 128Mi}
