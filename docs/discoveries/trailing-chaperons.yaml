apiVersion: towtank/v1
name: trailing-chaperons
description: A partition has healed, but feedback has not listed its chaperons again when the next pod binds.
# The informer's backoff grows during the partition. Whether it still waits at 307 s depends on the seed.
remedy: {with: [confirm-missing-chaperon]}
targets:
  - {name: t, nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]}
workload:
  - {name: web, at: 305s, requests: {cpu: 1}}
events:
  - {at: 0s, cluster: t, for: 5m, partition: source}
checks: [{use: "towtank:KilledPod"}]
