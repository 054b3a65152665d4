"""MultiKueue 0.19: a manager's Kueue offers each Workload to worker clusters, and the first to admit it runs the job.

1. The manager's Kueue reserves quota for the Workload, whose admission check is then Pending. A queue without that
   check runs its jobs on the manager's own nodes.
2. A dispatcher nominates workers, and a pass of the `reconciler` creates a copy of the Workload on each.
3. Each worker's own Kueue treats the copy like any other Workload, and may preempt for it.
4. A later pass picks a winner among the `copies`, deletes the others, creates the job there, and makes the check Ready.
5. Further passes copy the job's status back, and clear the worker when it has finished.

`remote` has the calls to a worker, with their rate limits, and what each sort of job needs of them. `workers` holds the
connections, and deletes the copies that were left behind. `objects` has the kind that gives a check its workers.
"""
