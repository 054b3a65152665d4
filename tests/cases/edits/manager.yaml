# A manager with few workers for its Workloads, and a cluster with room for half of the jobs.
apiVersion: towtank/v1
system: multikueue
sources:
  - name: hub
    queues: [{name: a, quota: {cpu: 3}, localQueues: [a]}]
    manifests:
      - apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        multiKueue: {dispatcherName: kueue.x-k8s.io/multikueue-dispatcher-incremental}
targets:
  - {name: w, nodes: [{name: n, allocatable: {cpu: 3}}], queues: [{name: a, quota: {cpu: 3}, localQueues: [a]}]}
workload: [{name: job, queue: a, count: 6, runFor: 1s, requests: {cpu: 1}}]
