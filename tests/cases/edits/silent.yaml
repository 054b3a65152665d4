# The target us does not answer, and Filter asks one target at a time.
apiVersion: towtank/v1
until: 3m
settings: {parallelism: 1}
sources: [{name: hub, targets: [{cluster: eu, kind: ClusterTarget}, {cluster: us, kind: ClusterTarget}]}]
targets:
  - {name: eu, nodes: [{name: n, allocatable: {cpu: 9}}]}
  - {name: us, nodes: [{name: n, allocatable: {cpu: 9}}]}
workload: [{name: p, at: 20s, requests: {cpu: 1}}]
events: [{at: 10s, cluster: us, apiServer: hung}]
