# A Configuration that differs from the shipped one in most of what the model reads.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
featureGates: {DisableWaitForPodsReady: true, MultiKueueOrchestratedPreemption: true}
waitForPodsReady: {timeout: 5m, recoveryTimeout: 1m, requeuingStrategy: {backoffLimitCount: 1, backoffBaseSeconds: 5, timestamp: Creation}}
integrations: {frameworks: [batch/job]}
multiKueue:
  dispatcherName: kueue.x-k8s.io/multikueue-dispatcher-incremental
  incrementalDispatcherConfig: {stepSize: 1}
