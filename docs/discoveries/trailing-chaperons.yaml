apiVersion: towtank/v1
name: trailing-chaperons
description: A partition has healed, but feedback has not listed its chaperons again when the next pod binds.
# Whether the informer is still in its backoff at 127 s depends on the seed.
seed: 11
remedy: {with: [confirm-missing-chaperon]}
targets:
  - {name: t, nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]}
workload:
  - {name: web, at: 125s, requests: {cpu: 1}}
events:
  - {at: 0s, cluster: t, for: 2m, partition: source}
checks: [{use: "towtank:KilledPod"}]
