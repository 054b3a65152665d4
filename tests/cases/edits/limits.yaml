# A ResourceQuota holds the jobs of one namespace back, and a NodePool's limits those of another.
apiVersion: towtank/v1
until: 20m
system: central
targets:
  - name: eu
    manifests:
      - apiVersion: v1
        kind: ResourceQuota
        metadata: {name: team, namespace: small}
        spec: {hard: {requests.cpu: "1", pods: "9", services.loadbalancers: "0", requests.storage: 100Gi}}
      - apiVersion: karpenter.sh/v1
        kind: NodePool
        metadata: {name: general}
        spec:
          limits: {cpu: 16, memory: 1Ti}
          disruption: {consolidateAfter: 30s, consolidationPolicy: WhenEmpty}
          template: {spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}}
workload:
  - {name: little, kind: Job, cluster: eu, namespace: small, count: 2, runFor: 100s, requests: {cpu: 1}}
  - {name: large, cluster: eu, count: 2, at: 10m, runFor: 100s, requests: {cpu: 16}}
