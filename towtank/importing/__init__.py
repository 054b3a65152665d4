"""Makes a scenario from cluster dumps, manifests and traces.

`inventory` reads files and keeps only what bears on scheduling. `controllers`, `argo`, `incident` and `traces` turn
that into submissions, `nodes` and `cluster` into clusters, and `assembly` joins the two.
"""
