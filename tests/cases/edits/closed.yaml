# The job names a LocalQueue that nobody has created.
apiVersion: towtank/v1
until: 5m
targets:
  - name: c
    namespaces: [new]
    nodes: [{name: n, allocatable: {cpu: 1}}]
    queues: [{name: a, quota: {cpu: 1}, localQueues: []}]
workload: [{name: job, cluster: c, namespace: new, queue: a, runFor: 10s, requests: {cpu: 1}}]
