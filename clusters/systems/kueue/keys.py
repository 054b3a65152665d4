"""The labels, annotations and names with which Kueue marks objects."""

PREFIX = "kueue.x-k8s.io/"

# Set by users.
QUEUE_NAME = PREFIX + "queue-name"
POD_GROUP_NAME = PREFIX + "pod-group-name"
POD_GROUP_SIZE = PREFIX + "pod-group-total-count"
# With this, a group gets its Workload as soon as one pod is there, and all of its pods count as like that one.
POD_GROUP_FAST_ADMISSION = PREFIX + "pod-group-fast-admission"
# With this, a group keeps the quota of the pods that have ended.
POD_GROUP_SERVING = PREFIX + "pod-group-serving"
PRIORITY_CLASS = PREFIX + "priority-class"
MAX_EXEC_TIME = PREFIX + "max-exec-time-seconds"
MIN_PARALLELISM = PREFIX + "job-min-parallelism"
COMPLETIONS_EQUAL_PARALLELISM = PREFIX + "job-completions-equal-parallelism"
ADMISSION_GATED_BY = PREFIX + "admission-gated-by"
# A scenario may give a job's priority as a number, in place of a WorkloadPriorityClass. This annotation holds it.
WORKLOAD_PRIORITY = PREFIX + "priority"

# Set by Kueue, on the pods that it manages. The parent is "deployment" or "statefulset".
MANAGED = PREFIX + "managed"
ROLE_HASH = PREFIX + "role-hash"
SUSPENDING_PARENT = PREFIX + "pod-suspending-parent"

ADMISSION_GATE = PREFIX + "admission"
DEFAULT_FLAVOR = "default"
# Work that names no queue joins the LocalQueue of this name, if its namespace has one.
DEFAULT_QUEUE = "default"
# A ClusterQueue with this annotation is not the user's. It was supplied, because MultiKueue cannot run without one.
SUPPLIED = "towtank/supplied"
# On a manager, a ClusterQueue with this annotation has the MultiKueue check without naming it.
IMPLIES_CHECK = "towtank/multikueue-on-a-manager"

# On what MultiKueue copies to a worker: the manager's name, and the Workload that a job is to adopt.
ORIGIN = PREFIX + "multikueue-origin"
PREBUILT_WORKLOAD = PREFIX + "prebuilt-workload-name"
MULTIKUEUE = PREFIX + "multikueue"
