"""The names, labels and annotations of the central scheduler."""

SCHEDULER = "central-scheduler"

# On submitted pods. Those of a Job are known by the Job's own label instead of the first.
GANG = "towtank/gang"
GANG_SIZE = "towtank/gang-size"

# On copies.
ORIGIN = "towtank/origin"
PARENT_UID = "towtank/parent-uid"
