# Right answer: low is preempted at 60 s and waits 30 min for high, so all is done near 2,460 s. Admiralty as released starves both.
apiVersion: towtank/v1
targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 4}}]}]
workload:
  - {name: low, kind: Job, runFor: 10m, requests: {cpu: 4}}
  - {name: high, kind: Job, at: 60s, priority: 100, runFor: 30m, requests: {cpu: 4}}
