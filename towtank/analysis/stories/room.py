"""Gathers what was done to make room for one pod, and whether it was itself preempted."""

from collections.abc import Container
from typing import Any

from towtank.clusters.fleet import log


class RoomMaking:
    def __init__(self, pod: str) -> None:
        self._pod = pod
        self.preemptions: list[dict[str, Any]] = []
        # By cluster and node. The pod may come to wait for a node that was ordered for others.
        self._orders: dict[tuple[str, str], dict[str, Any]] = {}

    def on_preempted(self, record: log.Preempted) -> None:
        if self._pod == record.pod or self._pod in record.victims:
            entry = {"by": record.pod, "victims": list(record.victims)}
            self.preemptions.append(_place(record) | entry)

    def on_scaled_up(self, record: log.ScaledUp) -> None:
        self._orders[record.cluster, record.node] = _place(record) | {"for": list(record.pods), "ready": None}

    def on_node_written(self, record: log.NodeWritten) -> None:
        if (order := self._orders.get((record.cluster, record.node.name))) is not None and order["ready"] is None:
            order["ready"] = round(record.at, 6)

    def scale_ups(self, awaited: Container[tuple[str, str]]) -> list[dict[str, Any]]:
        return [order for key, order in self._orders.items() if key in awaited or self._pod in order["for"]]


def _place(record: log.Preempted | log.ScaledUp) -> dict[str, Any]:
    return {"at": round(record.at, 6), "cluster": record.cluster, "node": record.node}
