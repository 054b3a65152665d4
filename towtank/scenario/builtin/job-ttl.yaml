apiVersion: towtank/v1
name: job-ttl
description: A Job's TTL deletes it from its worker before MultiKueue has read that it finished, so it runs again and again.
system: multikueue
until: 2m
remedy: {with: [remote-job-without-ttl]}
sources: [{name: manager, queues: [{name: main, quota: {cpu: 32}}]}]
targets:
  - {name: w, count: 2, nodes: [{name: node, allocatable: {cpu: 16}}], queues: [{name: main, quota: {cpu: 16}}]}
workload:
  - {name: report, queue: main, runFor: 20s, ttlAfterFinished: 0s, requests: {cpu: 1}}
