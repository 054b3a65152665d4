apiVersion: towtank/v1
name: full-fleet
description: Four clusters of eight GPUs each, and three times as much work as they hold, some of it in gangs.
until: 1h
targets:
  - name: gpu
    count: 4
    latency: 20ms
    nodes: [{name: node, count: 2, allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4}}]
workload:
  - {name: tune, count: 24, every: 2s, runFor: 2m, requests: {cpu: 8, nvidia.com/gpu: 2}}
  - {name: train, gang: 2, count: 6, at: 1s, every: 8s, runFor: 2m, requests: {cpu: 16, nvidia.com/gpu: 4}}
