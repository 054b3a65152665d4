"""The `search` section: how much trouble `towtank search` may add to a scenario."""

from typing import Literal, get_args

from pydantic import Field

from towtank.manifests.fields import Section
from towtank.manifests.names import Name
from towtank.manifests.values import Duration

TroubleKind = Literal[
    "outage",
    "partition",
    "restart",
    "failed-calls",
    "slow-calls",
    "failed-binds",
    "slow-watch",
    "broken-watch",
    "node-loss",
    "cordon",
    "refused-pods",
    "pod-deletion",
    "eviction",
    "target-removal",
]
TROUBLE_KINDS: tuple[TroubleKind, ...] = get_args(TroubleKind)


class SearchBudget(Section):
    events: int = Field(default=6, ge=0, le=100, description="The most faults and events that one seed adds.")
    kinds: list[TroubleKind] = Field(default=[], description="The kinds that it may add; by default all.")
    clusters: list[Name] = Field(default=[], description="The clusters or groups that may suffer; by default all.")
    longest: Duration = Field(default=60.0, ge=1, description="No fault lasts longer.")
    recovery: Duration = Field(default=600.0, description="How long pods may still wait after the last fault.")
    timing: bool = Field(default=True, description="Whether latencies, service times and watch lag vary too.")
    checks: list[str] = Field(default=[], description="The checks whose findings count; by default all.")
