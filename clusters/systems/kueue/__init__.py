"""Kueue 0.19 in one cluster: it holds jobs back until their queue has quota for all of their pods.

A job meets the modules in this order:

1. The `webhooks` suspend a Job that names a queue, or gate such a pod.
2. The reconciler of `jobs` creates a Workload for it (`batch`, `pods`), which is `pending` in a queue of the `cache`.
3. In each `cycle` the `scheduler` takes the head of each queue, picks `flavors` for which there is `quota`, and
   reserves that quota or makes room by `preemption`. A Workload that gets none is given the `reasons`. The order may go
   by `fair_sharing` between queues, and by the `usage_ledger` within one. A flavour may have a `topology`.
4. The Workload is admitted at once, or by the controller in `workloads` once its `checks` are ready, such as the one
   for `provisioning`.
5. The reconciler starts the job. Admission and start are two writes: if the second fails, quota is held for nothing.
6. After an eviction the reconciler stops the job, and gives the quota back only when no pod is active.

`objects` has Kueue's kinds, and `log` has the records that writes to them leave.
"""
