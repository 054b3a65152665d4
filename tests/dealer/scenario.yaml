apiVersion: towtank/v1
name: deal
system: dealer
targets: [{name: t, count: 2, nodes: [{name: n, allocatable: {cpu: 4}}]}]
workload: [{name: web, count: 4, requests: {cpu: 1}, runFor: 5s}]
until: 5m
search: {checks: [blind-deal]}
# Under any other system this is left out.
events: [{at: 20s, cluster: source, restart: dealer-scheduler}]
