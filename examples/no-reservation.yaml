apiVersion: towtank/v1
name: no-reservation
description: The built-in scenario "capacity", with pods that skip the candidates' reservations.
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
    annotations: {multicluster.admiralty.io/no-reservation: ""}
