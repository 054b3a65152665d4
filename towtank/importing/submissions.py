"""Pods that are to be submitted, whatever they were read from."""

from dataclasses import dataclass, field

from towtank.importing.shapes import PodShape


@dataclass(slots=True, eq=False)
class Submission:
    """One entry of a scenario's workload. Its name is a wish until `assembly` has made all names unique."""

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
    # Where it goes if not through Admiralty.
    cluster: str = ""
