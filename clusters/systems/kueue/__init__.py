"""Kueue 0.19 in one cluster: it holds jobs back until their queue has quota for all of their pods.

In the order in which a job meets them:

1. `webhook` suspends a Job that names a queue, and gates such a pod.
2. The `reconciler` creates a Workload for it. `jobs` and `pods` tell it how to read, start and stop each sort of job.
3. The Workload waits in `queues`. The `scheduler` takes the head of each, picks `flavors` for which there is `quota`,
   and reserves that quota, or makes room by `preemption`.
4. The Workload is admitted at once, or by the controller in `workloads` once its admission check is ready.
5. The reconciler starts the job. Admission and start are two writes: if the second fails, quota is held for nothing.
6. After an eviction the reconciler stops the job, and gives the quota back only when no pod is active.

`status` has the changes that they make to a Workload, and `log` the records that those leave.
"""
