# A static NodePool has one node for two jobs.
apiVersion: towtank/v1
system: central
targets:
  - name: eu
    nodes: [{name: n, labels: {karpenter.sh/nodepool: fixed}, allocatable: {cpu: 16, memory: 64Gi}}]
    manifests:
      - apiVersion: karpenter.sh/v1
        kind: NodePool
        metadata: {name: fixed}
        spec:
          replicas: 1
          limits: {nodes: 1}
          template: {spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}}
workload: [{name: job, cluster: eu, count: 2, runFor: 100s, requests: {cpu: 16}}]
