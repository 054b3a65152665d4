apiVersion: towtank/v1
name: deleted-in-cycle
description: A pod is deleted while Filter waits for it, and the next pod waits behind it.
remedy: {with: [impatient-filter]}
targets:
  - {name: t, nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]}
workload:
  - {name: doomed, requests: {cpu: 1}}
  - {name: next, at: 1s, requests: {cpu: 1}}
events:
  - {at: 500ms, deletePod: doomed}
