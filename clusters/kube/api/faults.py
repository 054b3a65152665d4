"""The faults in force at one API server that single out some calls or watches."""

from collections.abc import Callable, Iterable
from typing import Literal

from towtank.clusters.kube.api.messages import Request
from towtank.clusters.kube.objects import Value
from towtank.clusters.sim.keyed_random import KeyedRandom

# A write to status is an update or a patch, as in RBAC.
_VERB_FAMILY = {"update_status": "update", "delete_collection": "delete"}


class Fault(Value, frozen=True):
    """Trouble for some of the calls or watches that reach an API server. An empty list means all."""

    name: str
    # "lost-reply" carries the call out, and then reports an error.
    effect: Literal["error", "lost-reply", "delay", "hang", "slow-watch"]
    verbs: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    components: tuple[str, ...] = ()
    delay: float = 0.0
    share: float = 1.0
    # It ends by itself after this many calls; zero for no limit.
    calls: int = 0
    message: str = ""


def concerns(kinds: tuple[str, ...], components: tuple[str, ...], kind: str, component: str) -> bool:
    """A plugin with a connection of its own, `default-scheduler/ledger`, is named by its last part."""
    return (not kinds or kind in kinds) and (not components or component.rpartition("/")[2] in components)


def describe_troubles(state: str, cut_off: Iterable[str], faults: Iterable[Fault]) -> tuple[str, ...]:
    """A server's troubles, in the words of the log. `cut_off` are the clusters from which the server is partitioned."""
    return (
        *([f"API server {state}"] if state != "up" else []),
        *(f"cut off from {source}" for source in cut_off),
        *(f"{fault.effect} ({fault.name})" for fault in faults),
    )


class Faults:
    def __init__(self, chance: KeyedRandom, on_spent: Callable[[], None]) -> None:
        self.active: dict[str, Fault] = {}
        self._chance = chance
        self._on_spent = on_spent
        self._calls_left: dict[str, int] = {}
        self._seen: dict[str, dict[str, int]] = {}

    def start(self, fault: Fault) -> None:
        self.active[fault.name] = fault
        self._calls_left[fault.name] = fault.calls
        self._seen[fault.name] = {}

    def end(self, name: str) -> None:
        if self.active.pop(name, None) is not None:
            del self._calls_left[name], self._seen[name]

    def match(self, request: Request, component: str) -> Fault | None:
        """The first fault that hits this call, which then counts against the fault's limit."""
        verb = _VERB_FAMILY.get(request.verb, request.verb)
        for fault in self.active.values():
            if (
                fault.effect != "slow-watch"
                and (not fault.verbs or verb in fault.verbs)
                and concerns(fault.kinds, fault.components, request.kind, component)
                and self._hits(fault, request)
            ):
                self._calls_left[fault.name] -= 1
                if self._calls_left[fault.name] == 0:
                    self.end(fault.name)
                    self._on_spent()
                return fault
        return None

    def watch_delay(self, kind: str, component: str) -> float:
        return sum(
            fault.delay
            for fault in self.active.values()
            if fault.effect == "slow-watch" and concerns(fault.kinds, fault.components, kind, component)
        )

    def _hits(self, fault: Fault, request: Request) -> bool:
        if fault.share >= 1:
            return True
        seen, subject = self._seen[fault.name], f"{request.client} {request.verb} {request.name}"
        seen[subject] = seen.get(subject, 0) + 1
        return self._chance.draw(subject, seen[subject]) < fault.share
