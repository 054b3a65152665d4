"""Makes a scenario from cluster dumps, manifests and traces.

`reader` puts what affects scheduling into an `inventory` for each cluster, and one for the workload. `controllers`,
with `job_kinds`, `argo`, `cron` and `helm`, finds the pods that manifests would make. `workload` and `cluster` write
the scenario's entries, and `assembly` takes these steps in order. Each system adds what it knows through the class in
`system`. What must not be dropped with a mere warning goes to `refusals`.

`replayable` reads a `history` once, with `versions` to join its files and `overlay` for what is laid over them, and
makes each of its scenarios by such an import. `run_times` supplies the run times that it does not know.
"""
