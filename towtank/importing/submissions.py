"""Pods that are to be submitted, whatever they were read from."""

from dataclasses import dataclass, field

from towtank.importing.shapes import PodShape


@dataclass(slots=True, eq=False)
class Submission:
    """One entry of a scenario's workload. `assembly` may change its name to make it unique."""

    name: str
    shape: PodShape
    # What to call it in a warning.
    subject: str
    count: int | None = None
    at: float = 0.0
    run_for: float | None = None
    kind: str = "Pod"
    parallelism: int | None = None
    gang: int | None = None
    # How many pods run one after another in each place of the gang.
    rounds: int = 1
    queue: str = ""
    # A WorkloadPriorityClass, and its value once `assembly` has found that.
    priority_class: str = ""
    workload_priority: int | None = None
    workflow: str = ""
    after: list["Submission"] = field(default_factory=list)
    ttl: float | None = None
    deleted_at: float | None = None
    # The cluster that it is submitted to directly. Empty means that the scenario's system places it.
    cluster: str = ""

    @property
    def pods(self) -> int:
        return (self.count or 1) * (self.gang or 1)
