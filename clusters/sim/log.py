"""What every record of the event log has. Results, checks and reports are computed from the log and nothing else."""

from collections.abc import Callable

from msgspec import Struct


class BaseRecord(Struct, frozen=True, omit_defaults=True, gc=False, tag_field="type", tag=True):
    """A released field keeps its meaning, and a new field has a default."""

    at: float
    cluster: str


Sink = Callable[[BaseRecord], None]
