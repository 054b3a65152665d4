apiVersion: towtank/v1
name: trailing-proxy-pods
description: The source's agent hears of pods late, and takes a new pod's chaperon for an orphan.
remedy: {with: [confirm-missing-chaperon]}
targets:
  - {name: t, nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]}
workload:
  - {name: web, at: 1s, requests: {cpu: 1}}
events:
  - at: 0s
    cluster: source
    for: 40s
    fault: {effect: slow-watch, delay: 40s, resources: [Pod], components: [admiralty-agent]}
