apiVersion: towtank/v1
name: missing-status-selector
description: The urgent pod's proxy constraints rule the silent target out, but the proxy's Filter asks it first.
until: 4m
remedy: {with: [proxy-filter-last]}
targets:
  - name: good
    count: 2
    serviceAccounts: [trainer]
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}, labels: {team: training}}]
  - name: bare
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - name: urgent
    priority: 1000
    requests: {cpu: 1, memory: 1Gi}
    annotations: {multicluster.admiralty.io/proxy-pod-scheduling-constraints: "nodeSelector: {team: training}"}
    spec: {serviceAccountName: trainer}
  - {name: web, at: 1s, count: 5, every: 1s, requests: {cpu: 1, memory: 1Gi}}
