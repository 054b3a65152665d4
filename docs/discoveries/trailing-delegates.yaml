apiVersion: towtank/v1
name: trailing-delegates
description: A target's agent hears of pods later than of chaperons, and marks a pod that it has just made as missing.
remedy: {with: [confirm-missing-chaperon]}
targets:
  - {name: t, nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]}
workload:
  - {name: web, at: 1s, requests: {cpu: 1}}
events:
  - at: 0s
    cluster: t
    for: 40s
    fault: {effect: slow-watch, delay: 200ms, resources: [Pod], components: [admiralty-agent]}
