apiVersion: towtank/v1
name: brief-disconnect
description: A worker is away for half a minute when MultiKueue looks at its long job, which is evicted and started twice.
system: multikueue
until: 1h
with: [loss-timer-from-admission]
remedy: {without: [loss-timer-from-admission]}
sources: [{name: manager, queues: [{name: main, quota: {cpu: 32}}]}]
targets:
  - {name: w, count: 2, nodes: [{name: node, allocatable: {cpu: 16}}], queues: [{name: main, quota: {cpu: 16}}]}
workload:
  # This one sees to it that w-0 gets the long job.
  - {name: own, cluster: w-1, queue: main, runFor: 10s, requests: {cpu: 16}}
  - {name: train, queue: main, at: 2s, gang: 4, runFor: 20m, requests: {cpu: 2}}
events:
  # A running job is looked at every 15 minutes.
  - {at: 14m50s, for: 30s, cluster: w-0, apiServer: down}
