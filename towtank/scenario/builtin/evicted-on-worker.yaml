apiVersion: towtank/v1
name: evicted-on-worker
description: A worker preempts a job for one of its own, and the job waits there although another worker is idle.
system: multikueue
until: 30m
with: [stay-on-evicting-worker]
remedy: {without: [stay-on-evicting-worker]}
sources: [{name: manager, queues: [{name: main, quota: {cpu: 16}}]}]
targets:
  - name: w
    count: 2
    nodes: [{name: node, allocatable: {cpu: 8}}]
    queues: [{name: main, quota: {cpu: 8}, preemption: {withinClusterQueue: LowerPriority}}]
workload:
  # This one sees to it that w-0 gets the job.
  - {name: own, cluster: w-1, queue: main, runFor: 10s, requests: {cpu: 8}}
  - {name: train, queue: main, at: 2s, gang: 2, runFor: 1m, requests: {cpu: 4}}
  - {name: urgent, cluster: w-0, queue: main, at: 30s, priority: 1000, runFor: 10m, requests: {cpu: 8}}
