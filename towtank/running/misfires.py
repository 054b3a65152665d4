"""Warns of what a scenario asked for to no effect, which a misspelt name would otherwise cause in silence."""

from towtank.clusters.fleet import actions, log
from towtank.scenario.fleet import Plan


class Misfires:
    def __init__(self) -> None:
        self._refusals: list[str] = []
        # Both by cluster and name. A node may be rejected before it is added.
        self._nodes: set[tuple[str, str]] = set()
        self._rejected: set[tuple[str, str]] = set()

    def on_refused(self, record: log.Refused) -> None:
        if record.by == "operator" and (record.verb, record.kind) != ("create", "Pod"):
            self._refusals.append(
                f"at {record.at:.1f} s an event could not {record.verb} in {record.cluster}: {record.message}"
            )

    def on_node_written(self, record: log.NodeWritten) -> None:
        self._nodes.add((record.cluster, record.node.name))

    def on_acted(self, record: log.Acted) -> None:
        if isinstance(record.action, actions.SetExtender):
            self._rejected.update((record.cluster, name) for name in record.action.rejects)

    def warnings(self) -> list[str]:
        return self._refusals + [
            f"extenderRejects names {name!r}, but {cluster} never had such a node"
            for cluster, name in sorted(self._rejected - self._nodes)
        ]


def too_late(plan: Plan) -> list[str]:
    until = plan.scenario.time_limit
    late = {
        "pod": sum(arrival.at > until for group in plan.fleet.workload for arrival in group.arrivals),
        "event": sum(event.at > until for event in plan.scenario.events),
    }
    return [
        f"{number:,} {noun}{'s' * (number > 1)} would come after `until` ({until:,.0f} s); raise it to see more"
        for noun, number in late.items()
        if number
    ]
