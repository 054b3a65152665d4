apiVersion: towtank/v1
name: seats
description: Four solver pods share a cluster with two seats. `towtank search` finds the plugin's bug.
until: 5m
targets:
  - name: lab
    nodes: [{name: node, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - name: solver
    count: 4
    every: 3s
    runFor: 30s
    requests: {cpu: 2, memory: 4Gi}
    annotations: {example.com/solver-seat: ""}
plugins:
  - {use: "seats.py:Seats", scheduler: candidate, args: {seats: 2}}
checks:
  - {use: "seats.py:TooManySeats", args: {seats: 2}}
search: {checks: [too-many-seats]}
