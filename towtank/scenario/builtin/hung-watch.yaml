apiVersion: towtank/v1
name: hung-watch
description: All of MultiKueue's watches end, and one worker never answers a new one, so no other worker is reconnected.
system: multikueue
until: 20m
with: [no-watch-timeout]
remedy: {without: [no-watch-timeout]}
sources: [{name: manager, queues: [{name: main, quota: {cpu: 48}}]}]
targets:
  - {name: stuck, nodes: &nodes [{name: node, allocatable: {cpu: 16}}], queues: &queues [{name: main, quota: {cpu: 16}}]}
  - {name: healthy, count: 2, nodes: *nodes, queues: *queues}
workload:
  - {name: before, queue: main, runFor: 5s, requests: {cpu: 1}}
  - {name: after, queue: main, at: 90s, count: 3, every: 30s, runFor: 5s, requests: {cpu: 1}}
events:
  - {at: 15s, cluster: stuck, fault: {effect: hang, verbs: [watch], components: [kueue]}}
  - {at: 20s, cluster: stuck, breakWatches: {components: [kueue]}}
  - {at: 21s, cluster: healthy, breakWatches: {components: [kueue]}}
