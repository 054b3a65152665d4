# The ClusterQueue names a flavour that does not exist, so it is inactive.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: std}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: team}
spec:
  namespaceSelector: {}
  
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: standard, resources: [{name: cpu, nominalQuota: 8}]}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: team, namespace: default}
spec: {clusterQueue: team}
---
apiVersion: batch/v1
kind: Job
metadata: {name: one, namespace: default, labels: {kueue.x-k8s.io/queue-name: team}}
spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: m, image: x, resources: {requests: {cpu: "1"}}}]}}}
