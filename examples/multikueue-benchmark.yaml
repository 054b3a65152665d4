apiVersion: towtank/v1
name: multikueue-benchmark
description: The set-up of Kueue's own MultiKueue benchmark, which admits 1.31 of these 120 Jobs a second.
system: multikueue
until: 110s
# The benchmark runs no pods, and so does not wait for them either.
settings: {wait-for-pods-ready: never}
sources: [{name: manager, queues: [{name: main, quota: {cpu: 1000}}]}]
targets:
  - {name: worker, count: 3, queues: [{name: main, quota: {cpu: 1000}}]}
workload:
  - {name: job, queue: main, count: 120, requests: {cpu: 1}}
