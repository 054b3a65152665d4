# Waiting candidates hold the free room in turn, and nothing wakes their proxy pods.
apiVersion: towtank/v1
until: 6m
targets:
  - {name: pool-0, nodes: [{name: n, allocatable: {cpu: 4}}]}
  - {name: pool-1, nodes: [{name: n, allocatable: {cpu: 4}}]}
workload: [{name: job, count: 4, every: 3s, runFor: 25s, requests: {cpu: 3}, spec: {restartPolicy: Never}}]
