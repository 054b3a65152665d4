# The Cohort's 6 CPUs add to the queues' 3 + 3, so all three Jobs start at once.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: std}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: lab}
spec:
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 6}]}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: red}
spec:
  namespaceSelector: {}
  cohortName: lab
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 3}]}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: red, namespace: default}
spec: {clusterQueue: red}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: blue}
spec:
  namespaceSelector: {}
  cohortName: lab
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 3}]}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: blue, namespace: default}
spec: {clusterQueue: blue}
---
apiVersion: batch/v1
kind: Job
metadata: {name: red-a, namespace: default, labels: {kueue.x-k8s.io/queue-name: red}}
spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: m, image: x, resources: {requests: {cpu: "3"}}}]}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: red-b, namespace: default, labels: {kueue.x-k8s.io/queue-name: red}}
spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: m, image: x, resources: {requests: {cpu: "3"}}}]}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: blue-a, namespace: default, labels: {kueue.x-k8s.io/queue-name: blue}}
spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: m, image: x, resources: {requests: {cpu: "6"}}}]}}}
