apiVersion: towtank/v1
name: reserve-overbooks
description: The price of reserve-never-rejects. The scheduler's cache is stale, and the plugin's record was right.
until: 60s
with: [reserve-never-rejects]
remedy: {without: [reserve-never-rejects]}
targets:
  - name: cluster
    ledger: true
    nodes:
      - {name: large, allocatable: {cpu: 32, memory: 128Gi}}
      - {name: small, allocatable: {cpu: 8, memory: 32Gi}}
workload:
  # The scheduler hears of the vm at 14 s, and of the pinned pod only at 18 s.
  - {name: vm, cluster: cluster, at: 4s, requests: {cpu: 4, memory: 16Gi}}
  - {name: pinned, cluster: cluster, at: 8s, requests: {cpu: 30, memory: 64Gi}, spec: {nodeName: large}}
  # When it finishes, it wakes a vm that Reserve has refused.
  - {name: job, cluster: cluster, runFor: 22s, requests: {cpu: 100m}, spec: {nodeName: small}}
events:
  - {at: 2s, cluster: cluster, for: 10s, fault: {effect: slow-watch, delay: 10s, resources: [pods], components: [default-scheduler]}}
