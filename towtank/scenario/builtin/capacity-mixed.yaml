apiVersion: towtank/v1
name: capacity-mixed
description: As capacity, but one pod in a hundred needs an account that one target lacks.
until: 20m
remedy: {with: [chaperon-failure-status]}
targets:
  - name: pool
    count: 2
    latency: 10ms
    serviceAccounts: [trainer]
    nodes: [{name: node, count: 4, allocatable: {cpu: 64, memory: 256Gi, pods: 1000}}]
  - name: spare
    latency: 10ms
    nodes: [{name: node, count: 4, allocatable: {cpu: 64, memory: 256Gi, pods: 1000}}]
workload:
  - name: job
    arrivals: {pattern: poisson, rate: 0.5, for: 10m}
    requests: {cpu: 100m, memory: 128Mi}
    mix:
      - {name: ordinary, weight: 99}
      - {name: missing-account, weight: 1, spec: {serviceAccountName: trainer}}
