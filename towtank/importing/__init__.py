"""Makes a scenario from cluster dumps, manifests and traces.

`inventory` reads the files and keeps only what affects scheduling. `controllers`, `helm`, `argo`, `traces` and
`incident` turn that into pods to submit. `nodes`, `karpenter` and `cluster` turn it into clusters. `assembly` combines
the two. The package `admiralty` holds what is specific to Admiralty.
"""
