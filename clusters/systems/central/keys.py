"""The names, labels and annotations of the central scheduler."""

SCHEDULER = "central-scheduler"

# On the submitted pods of a gang.
GANG_SIZE = "towtank/gang-size"

# On copies.
ORIGIN = "towtank/origin"
PARENT_UID = "towtank/parent-uid"
