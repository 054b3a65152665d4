"""The Kubernetes HTTP API of the emulated clusters.

It is served inside the Ray actors that hold the clusters, so a call reaches its API server without another hop.

    api, guest, credentials, kubeconfig     start it, and give access to it
    routes, watches, discovery, tables      HTTP
    callers                                 carry a call through the model's latency and faults
    verbs, history, events                  what an API server does with it
    submissions, transcript                 make clients' writes part of the run, and keep them for its replay
    kinds, resource, pods, ignored          what the API adds to each kind's converter in `towtank.manifests`
"""
