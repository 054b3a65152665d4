apiVersion: towtank/v1
name: two-schedulers
description: A target's default scheduler cannot see the room that its candidate scheduler holds.
targets:
  - {name: t, nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]}
workload:
  - {name: remote, requests: {cpu: 3}}
  - {name: local, at: 500ms, cluster: t, requests: {cpu: 3}}
