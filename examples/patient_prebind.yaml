apiVersion: towtank/v1
name: patient-prebind
description: The prebind race, with a PreBind of your own in the place of Admiralty's.
until: 2m
plugins:
  - {use: "patient_prebind.py:PatientPreBind", scheduler: proxy, replaces: ProxyPreBind}
targets:
  - name: pool
    nodes: [{name: small, allocatable: {cpu: 2, memory: 8Gi}}]
workload:
  - {name: big, requests: {cpu: 8, memory: 1Gi}}
events:
  - {at: 10s, cluster: pool, addNodes: [{name: large, allocatable: {cpu: 16, memory: 64Gi}}]}
  - {at: 41.5s, cluster: pool, addNodes: [{name: extra, allocatable: {cpu: 1, memory: 4Gi}}]}
