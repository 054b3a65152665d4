"""Each workflow's makespan: from its first submission until the source shows its last pod as finished."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from towtank.analysis.pods import PodTable
from towtank.clusters.fleet import log
from towtank.clusters.kube.controllers.workload import PodGroup


class Workflows:
    def __init__(self, pods: PodTable, groups: Iterable[PodGroup]) -> None:
        self._pods = pods
        self._sizes: Counter[str] = Counter()
        for group in groups:
            if group.workflow:
                self._sizes[group.workflow] += sum(each.gang.size if each.gang else 1 for each in group.arrivals)
        self._members: dict[str, list[str]] = {name: [] for name in self._sizes}

    def on_submitted(self, record: log.Submitted) -> None:
        if record.workflow:
            self._members[record.workflow].append(record.pod)

    def summary(self) -> list[dict[str, Any]]:
        """The makespan of an unfinished workflow is None."""
        entries = []
        for name, size in self._sizes.items():
            rows = [self._pods.rows[pod] for pod in self._members[name]]
            ends = [row.finished for row in rows if row.finished is not None]
            makespan = round(max(ends) - min(row.created for row in rows), 3) if ends and len(ends) >= size else None
            entries.append({"name": name, "pods": size, "finished": len(ends), "makespan": makespan})
        return entries
