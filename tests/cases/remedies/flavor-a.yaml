# The old node stands idle, and a does not list its flavour.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: new, labels: {gpu: new}, allocatable: {nvidia.com/gpu: 2}}
      - {name: old, labels: {gpu: old}, allocatable: {nvidia.com/gpu: 8}}
    queues:
      - {name: a, cohort: all, flavors: [{name: new, nodeLabels: {gpu: new}, quota: {nvidia.com/gpu: 2}}]}
      - {name: b, cohort: all, flavors: [{name: old, nodeLabels: {gpu: old}, quota: {nvidia.com/gpu: 8}}]}
workload:
  - {name: first, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 2}}
  - {name: late, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 2}, at: 5s}
