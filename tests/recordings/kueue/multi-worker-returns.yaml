apiVersion: towtank/v1
name: multi-worker-returns
description: A lost worker comes back after its job has started again elsewhere, and the new run is deleted.
system: multikueue
until: 200s
settings: {worker-lost-timeout: 15s}
sources: [{name: source, queues: [{name: main, quota: {cpu: 16}}]}]
targets:
  - name: w
    count: 2
    nodes: [{name: node, allocatable: {cpu: 16, memory: 64Gi}}]
    queues: [{name: main, quota: {cpu: 8}}]
workload:
  - {name: own, cluster: w-1, queue: main, runFor: 8s, requests: {cpu: 8}}
  - {name: job, queue: main, at: 2s, runFor: 100s, requests: {cpu: 2}}
events:
  - {at: 4500ms, for: 35s, cluster: w-0, apiServer: down}
