apiVersion: towtank/v1
name: multi-missed-worker
description: A job is submitted while the only worker with room is away, and is not offered to it when it returns.
system: multikueue
until: 120s
sources: [{name: source, queues: [{name: main, quota: {cpu: 16}}]}]
targets:
  - name: w
    count: 2
    nodes: [{name: node, allocatable: {cpu: 16, memory: 64Gi}}]
    queues: [{name: main, quota: {cpu: 8}}]
workload:
  - {name: own, cluster: w-1, queue: main, runFor: 90s, requests: {cpu: 8}}
  - {name: during, queue: main, at: 8s, runFor: 3s, requests: {cpu: 2}}
  - {name: after, queue: main, at: 60s, runFor: 3s, requests: {cpu: 2}}
events:
  - {at: 3s, for: 10s, cluster: w-0, apiServer: down}
