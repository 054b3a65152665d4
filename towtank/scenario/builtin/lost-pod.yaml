apiVersion: towtank/v1
name: lost-pod
description: As in Kubernetes 1.7, one failed bind leaves a pod in no queue until the scheduler restarts.
until: 90s
with: [forget-original-pod, drop-pod-on-forget-error]
remedy: {without: [forget-original-pod, drop-pod-on-forget-error]}
targets:
  - name: cluster
    nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]
workload:
  - {name: unlucky, cluster: cluster, at: 2s, requests: {cpu: 3, memory: 1Gi}}
events:
  - {at: 0s, cluster: cluster, failBinds: 1}
  - {at: 50s, cluster: cluster, restart: default-scheduler}
