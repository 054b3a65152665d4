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
    workflow: str = ""
    after: list["Submission"] = field(default_factory=list)
    ttl: float | None = None
    deleted_at: float | None = None
    # The cluster that it is submitted to directly. Empty means that it goes through Admiralty.
    cluster: str = ""
