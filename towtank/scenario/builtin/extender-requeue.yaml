apiVersion: towtank/v1
name: extender-requeue
description: As in Kubernetes 1.29.4, the deletion that satisfies an extender does not wake the pod that it rejected.
until: 70s
with: [extender-not-recorded]
remedy: {without: [extender-not-recorded]}
targets:
  - name: cluster
    nodes:
      - {name: tainted, allocatable: {cpu: 8, memory: 32Gi}, taints: [{key: dedicated, effect: NoSchedule}]}
      - {name: shared, allocatable: {cpu: 8, memory: 32Gi}}
workload:
  - {name: holder, cluster: cluster, requests: {cpu: 1, memory: 1Gi}}
  - {name: waiter, cluster: cluster, at: 10s, requests: {cpu: 1, memory: 1Gi}}
events:
  # The extender objects to the node for as long as the holder is on it.
  - {at: 5s, cluster: cluster, extenderRejects: [shared]}
  - {at: 20s, cluster: cluster, extenderRejects: []}
  - {at: 20s, deletePod: holder}
