"""A scheduler plugin with a subtle bug, its fix, and the check that tells them apart.

Each cluster has a few seats for a licensed solver, and a pod with the annotation below takes one while it runs.
"""

import towtank
from towtank import CycleState, Pod, Status, log

SEAT = "example.com/solver-seat"


class Seats(towtank.Plugin):
    """Keeps a pod out of a cluster whose seats are all taken. It passes every test in which nothing goes wrong."""

    def __init__(self, handle: towtank.Handle, seats: int) -> None:
        super().__init__(handle)
        self.seats = seats

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        if SEAT in pod.annotations and sum(SEAT in other.annotations for other in self.placed()) >= self.seats:
            return Status.unresolvable("no solver seat is free")
        return None

    def placed(self) -> list[Pod]:
        # The bug: a pod shows here only once it is bound and the watch has said so.
        return [pod for pod in self.handle.pods.objects.values() if pod.node and not pod.status.finished]


class FixedSeats(Seats):
    def placed(self) -> list[Pod]:
        # The scheduler's view of the nodes also holds the pods that it has assumed.
        return [pod for node in self.handle.nodes for pod in node.pods.values()]


class TooManySeats(towtank.Check):
    name = "too-many-seats"
    meaning = "A cluster ran more solver pods than it has seats"

    def __init__(self, pods: towtank.PodTable, seats: int) -> None:
        super().__init__(pods)
        self.seats = seats
        self.seated: dict[str, set[str]] = {}

    def on_pod_written(self, record: log.PodWritten) -> None:
        seated = self.seated.setdefault(record.cluster, set())
        if record.gone or record.phase == "Succeeded":
            seated.discard(record.name)
        elif record.node and record.template is not None and SEAT in self.pods.templates[record.pod].annotations:
            seated.add(record.name)
            if len(seated) > self.seats:
                detail = f"{record.pod} took seat {len(seated)} of {self.seats} in {record.cluster}."
                self.report(record.pod, record.at, detail, record.cluster)
