# The running pod ends within its activeDeadlineSeconds of 60, so a new pod of 4 CPUs starts by then.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Node, metadata: {name: n}, status: {allocatable: {cpu: "4", memory: 64Gi, pods: "110"}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: old-x, namespace: default, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: old, uid: "1", controller: true}]}
  spec: {nodeName: n, restartPolicy: Never, activeDeadlineSeconds: 60, containers: [{name: c, image: x, resources: {requests: {cpu: "4"}}}]}
  status: {phase: Running}
