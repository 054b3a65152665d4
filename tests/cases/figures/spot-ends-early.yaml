# Right answer: 1 h jobs on nodes that live 30 min on average lose work many times; completion is far over 1 h.
apiVersion: towtank/v1
until: 24h
targets: [{name: eu, nodes: [{name: spot, price: 1, meanLifetime: 30m, allocatable: {cpu: 4}, autoscale: {max: 4}}]}]
workload:
  - {name: etl, kind: Job, count: 4, runFor: 1h, requests: {cpu: 4}}
