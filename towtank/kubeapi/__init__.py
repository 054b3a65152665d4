"""The Kubernetes HTTP API of the emulated clusters.

It is served inside the Ray actors that hold the clusters, so a call reaches its API server without another hop.

    api, credentials, kubeconfig            start it, and give access to it
    routes, requests, answers, watches      HTTP
    discovery, selectors, patches, status   the parts of Kubernetes' protocol
    callers                                 carry a call through the model's latency and faults
    verbs, history                          what an API server does with it
    submissions                             make clients' writes part of the run, and keep them for its replay
    kinds, pods, resource, ignored          what the API adds to each kind's converter in `towtank.manifests`
"""
