"""Keeps what clients write, so that a served run can be written down as a scenario."""

from typing import NamedTuple

from towtank.clusters.kube.api.messages import Verb
from towtank.clusters.kube.objects import Object
from towtank.kubeapi.status import StatusError


class ClientWrite(NamedTuple):
    at: float
    cluster: str
    verb: Verb
    # None for a creation.
    before: Object | None
    # As the client wanted it, before admission. None for a deletion.
    after: Object | None


class Transcript:
    def __init__(self, *, keeps: bool) -> None:
        self._keeps, self._open = keeps, True
        self._writes: list[ClientWrite] = []

    def check_open(self) -> None:
        if not self._open:
            raise StatusError("ServiceUnavailable", "the fleet is stopping")

    def add(self, write: ClientWrite) -> None:
        # Nothing in the model acts on a kind that is only stored, and it may be a Secret.
        if self._keeps and type(write.after or write.before) is not Object:
            self._writes.append(write)

    def close(self) -> list[ClientWrite]:
        """Later writes are refused, so that the run has none that its scenario lacks."""
        self._open = False
        return self._writes
