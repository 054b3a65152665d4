"""Makes a scenario from cluster dumps, manifests and traces.

`reader` puts what affects scheduling into an `inventory` for each cluster, and one for the workload. `controllers`,
with `job_kinds`, `argo`, `cron` and `helm`, finds the pods that manifests would make. `workload` and `cluster` write
the scenario's entries, and `assembly` takes these steps in order. Each system adds what it knows through the class in
`system`. What must not be dropped with a mere warning goes to `refusals`.
"""
