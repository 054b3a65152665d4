# The target us lacks the account that one pod needs, and the class that another does.
apiVersion: towtank/v1
until: 3m
sources:
  - name: hub
    serviceAccounts: [reporter]
    priorityClasses: [{name: high, value: 9, preemptionPolicy: Never}]
    targets: [{cluster: eu, objectNames: [gke-europe]}, {cluster: us, objectNames: [gke-us, gke-us-old]}]
targets:
  - name: eu
    serviceAccounts: [reporter]
    priorityClasses: [{name: high, value: 9, preemptionPolicy: Never}]
    nodes: [{name: n, allocatable: {cpu: 9}}]
  - {name: us, nodes: [{name: n, allocatable: {cpu: 1}}]}
workload:
  - {name: report, requests: {cpu: 2}, spec: {serviceAccountName: reporter}}
  - {name: urgent, at: 1m, requests: {cpu: 2}, spec: {priorityClassName: high}}
