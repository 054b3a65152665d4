apiVersion: towtank/v1
name: multikueue-fleet
description: A MultiKueue manager with 20 workers, and a minute of small Jobs and gangs.
system: multikueue
until: 10m
sources:
  - name: manager
    queues: [{name: default, quota: {cpu: 100000, memory: 1000Ti}}]
targets:
  - name: worker
    count: 20
    latency: 5ms
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
    queues: [{name: default, quota: {cpu: 64, memory: 256Gi}}]
workload:
  - {name: task, queue: default, count: 15, every: 4s, runFor: 10s, requests: {cpu: 2, memory: 4Gi}}
  - {name: train, queue: default, gang: 4, at: 2s, count: 3, every: 20s, runFor: 20s, requests: {cpu: 8, memory: 32Gi}}
