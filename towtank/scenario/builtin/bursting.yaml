apiVersion: towtank/v1
name: bursting
description: A small cluster is its own preferred target, and spills into a cloud when it is full.
until: 2m
sources:
  - name: onprem
    targets: [onprem, cloud]
    nodes: [{name: node, count: 2, allocatable: {cpu: 8, memory: 32Gi}}]
targets:
  - name: cloud
    latency: 25ms
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - name: render
    count: 7
    every: 3s
    requests: {cpu: 4, memory: 8Gi}
    annotations:
      multicluster.admiralty.io/proxy-pod-scheduling-constraints: |
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                preference:
                  matchExpressions: [{key: multicluster.admiralty.io/target-name, operator: In, values: [onprem]}]
