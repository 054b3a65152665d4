apiVersion: towtank/v1
name: reserve-loop
description: A plugin's own record of usage is stale, so Reserve keeps refusing the node that Filter and Score choose.
until: 90s
remedy: {with: [reserve-never-rejects]}
targets:
  - name: cluster
    ledger: true
    nodes:
      - {name: large, allocatable: {cpu: 32, memory: 128Gi}}
      # It has room for the vm throughout, but scores lower.
      - {name: small, allocatable: {cpu: 8, memory: 32Gi}, labels: {runs: jobs}}
workload:
  - {name: old, cluster: cluster, requests: {cpu: 30, memory: 64Gi}}
  - {name: vm, cluster: cluster, at: 10s, requests: {cpu: 4, memory: 16Gi}}
  # Each one that finishes wakes the vm.
  - {name: job, cluster: cluster, at: 10s, count: 14, every: 3s, runFor: 2s, requests: {cpu: 100m}, spec: {nodeSelector: {runs: jobs}}}
events:
  - {at: 4s, cluster: cluster, for: 4s, fault: {effect: slow-watch, delay: 40s, components: [ledger]}}
  - {at: 5s, deletePod: old}
