apiVersion: towtank/v1
name: busy-fleet
description: Pods arrive at random on a fleet of any size. One in 10 needs a GPU, and an account that one target lacks.
remedy: {with: [hardened]}
targets:
  - name: gpu
    count: 5
    latency: 10ms
    serviceAccounts: [trainer]
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 4}}]
  - name: pool
    count: 44
    latency: 10ms
    serviceAccounts: [trainer]
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
  - name: spare
    latency: 10ms
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  # Admiralty places about 0.22 pods a second on 50 healthy targets, and no target runs out of room.
  - name: pod
    arrivals: {pattern: poisson, rate: 0.15, for: 7m}
    requests: {cpu: 1, memory: 1Gi}
    mix:
      - {name: web, weight: 9}
      - {name: train, weight: 1, requests: {nvidia.com/gpu: 1}, spec: {serviceAccountName: trainer}}
