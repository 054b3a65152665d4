"""Whether the use of quota in a tree of cohorts is within its limits.

This is worked out apart from the model's own tree, and by another method, so that a check which uses it can find a
fault in that tree. The model asks how much is available below each limit, and this adds up what is in use.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.clusters.systems.kueue.quota import FlavorResource


class Excess(NamedTuple):
    # These words name a queue or a cohort.
    owner: str
    used: int
    limit: int


@dataclass(slots=True, eq=False)
class _Member:
    """A queue, or a cohort with all that is below it."""

    owner: str = ""
    flavors: Mapping[str, Flavor] = field(default_factory=dict)
    parent: "_Member | None" = None
    children: list["_Member"] = field(default_factory=list)
    # A cohort's leaves out what its children use of the quota that they keep.
    used: defaultdict[FlavorResource, int] = field(default_factory=lambda: defaultdict(int))
    _quota: dict[FlavorResource, int] = field(default_factory=dict)
    _kept: dict[FlavorResource, int] = field(default_factory=dict)

    def flavor(self, key: FlavorResource) -> Flavor:
        return self.flavors.get(key[0]) or Flavor(key[0])

    def quota(self, key: FlavorResource) -> int:
        """Its own, and all that its children lend to it."""
        if key not in self._quota:
            lent = sum(child.quota(key) - child.kept(key) for child in self.children)
            self._quota[key] = self.flavor(key).quota.get(key[1], 0) + lent
        return self._quota[key]

    def kept(self, key: FlavorResource) -> int:
        """It lends none of this much, and so that is lost to the others whether it uses it or not."""
        if (kept := self._kept.get(key)) is None:
            limit = self.flavor(key).lending_limit.get(key[1])
            kept = self._kept[key] = 0 if limit is None else max(0, self.quota(key) - limit)
        return kept

    def upwards(self) -> Iterator["_Member"]:
        member: _Member | None = self
        while member is not None:
            yield member
            member = member.parent


class Limits:
    def __init__(self, queues: Mapping[str, log.QueueWritten], cohorts: Mapping[str, log.CohortWritten]) -> None:
        self._queues, of_cohorts = {name: _Member() for name in queues}, defaultdict[str, _Member](_Member)
        members = [(self._queues[name], each.flavors, each.cohort) for name, each in queues.items()]
        members += [(of_cohorts[name], each.flavors, each.parent) for name, each in cohorts.items()]
        for member, flavors, parent in members:
            member.flavors = {flavor.name: flavor for flavor in flavors}
            # The link that would close a cycle of cohorts is left out.
            if parent and member not in of_cohorts[parent].upwards():
                member.parent = of_cohorts[parent]
                member.parent.children.append(member)
        for kind, named in (("queue", self._queues), ("cohort", of_cohorts)):
            for name, member in named.items():
                member.owner = f"the {kind} {name}"

    def use(self, queue: str, usage: Mapping[FlavorResource, int], sign: int) -> None:
        """With a sign of -1, it is given back."""
        for key, amount in usage.items() if queue in self._queues else ():
            more = sign * amount
            for member in self._queues[queue].upwards():
                before, kept = member.used[key], member.kept(key)
                member.used[key] = after = before + more
                if before < kept or after < kept:
                    more = max(after, kept) - max(before, kept)

    def excess(self, queue: str, key: FlavorResource, more: Mapping[str, int]) -> Excess | None:
        """The limit above the queue that its use breaks, if queues use `more`, or less."""
        for name, amount in more.items():
            self.use(name, {key: amount}, 1)
        found = None
        for member in self._queues[queue].upwards():
            borrowable = member.flavor(key).borrowing_limit.get(key[1]) if member.parent else 0
            if borrowable is not None and member.used[key] > member.quota(key) + borrowable:
                found = Excess(member.owner, member.used[key], member.quota(key) + borrowable)
            if found or member.used[key] <= member.kept(key):
                break
        for name, amount in more.items():
            self.use(name, {key: amount}, -1)
        return found
