"""The labels, annotations and names with which Kueue marks objects."""

PREFIX = "kueue.x-k8s.io/"

# Set by users.
QUEUE_NAME = PREFIX + "queue-name"
POD_GROUP_NAME = PREFIX + "pod-group-name"
POD_GROUP_SIZE = PREFIX + "pod-group-total-count"
PRIORITY_CLASS = PREFIX + "priority-class"
MAX_EXEC_TIME = PREFIX + "max-exec-time-seconds"
MIN_PARALLELISM = PREFIX + "job-min-parallelism"
COMPLETIONS_EQUAL_PARALLELISM = PREFIX + "job-completions-equal-parallelism"
ADMISSION_GATED_BY = PREFIX + "admission-gated-by"
# A scenario may give a job's priority as a number, in place of a WorkloadPriorityClass. This annotation holds it.
WORKLOAD_PRIORITY = PREFIX + "priority"

ADMISSION_GATE = PREFIX + "admission"
DEFAULT_FLAVOR = "default"
# On a manager, a ClusterQueue with this annotation has the MultiKueue check without naming it.
IMPLIES_CHECK = "towtank/multikueue-on-a-manager"

# On what MultiKueue copies to a worker: the manager's name, and the Workload that a job is to adopt.
ORIGIN = PREFIX + "multikueue-origin"
PREBUILT_WORKLOAD = PREFIX + "prebuilt-workload-name"
MULTIKUEUE = PREFIX + "multikueue"
