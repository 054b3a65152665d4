apiVersion: towtank/v1
name: multi-no-worker
description: The only worker stops answering for 70 s. A job that is submitted meanwhile is never offered to it.
system: multikueue
until: 150s
sources: [{name: source, queues: [{name: main, quota: {cpu: 16}}]}]
targets:
  - {name: w, nodes: [{name: node, allocatable: {cpu: 16, memory: 64Gi}}], queues: [{name: main, quota: {cpu: 16}}]}
workload:
  - {name: before, queue: main, runFor: 3s, requests: {cpu: 1}}
  - {name: during, queue: main, at: 20s, runFor: 3s, requests: {cpu: 1}}
  - {name: after, queue: main, at: 110s, runFor: 3s, requests: {cpu: 1}}
events:
  - {at: 10s, for: 70s, cluster: w, apiServer: hung}
