# The running Job holds all 4 CPUs of the queue, so a new Job of 4 CPUs waits for quota.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Node, metadata: {name: n}, status: {allocatable: {cpu: "64", memory: 64Gi, pods: "110"}}}
- {apiVersion: kueue.x-k8s.io/v1beta1, kind: ResourceFlavor, metadata: {name: plain}}
- apiVersion: kueue.x-k8s.io/v1beta1
  kind: ClusterQueue
  metadata: {name: pool}
  spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 4}]}]}]}
  status: {admittedWorkloads: 1, pendingWorkloads: 30, flavorsUsage: [{name: plain, resources: [{name: cpu, total: "4"}]}]}
- {apiVersion: kueue.x-k8s.io/v1beta1, kind: LocalQueue, metadata: {name: small, namespace: default}, spec: {clusterQueue: pool}}
- apiVersion: v1
  kind: Pod
  metadata: {name: old-x, namespace: default, labels: {kueue.x-k8s.io/queue-name: small}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: old, uid: "1", controller: true}]}
  spec: {nodeName: n, restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: "4"}}}]}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {name: waiting, namespace: default}
  spec: {containers: [{name: c, image: x, resources: {requests: {cpu: "4"}}}]}
  status: {phase: Pending}
