# Two halves take a node each, and leave none for a whole.
apiVersion: towtank/v1
until: 5m
targets: [{name: eu, nodes: [{name: n, count: 2, allocatable: {cpu: 8}}]}]
workload:
  - {name: half, count: 2, every: 10s, runFor: 2m, requests: {cpu: 4}}
  - {name: whole, at: 30s, runFor: 1m, requests: {cpu: 8}}
