"""What the source's Admiralty did before time zero, as far as that decides when its timers next fire."""

from collections import deque
from collections.abc import Mapping

from towtank.clusters.kube.link import Link
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.systems.admiralty.agent import start_up_lists
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings

_HOUR = 3600.0
# virtual-kubelet reads a node before it creates it, and before each write of its status.
_CALLS_PER_WRITE = 2
# A target's labels take one more patch, whose event makes the controller write the status a second time.
_CALLS_FOR_LABELS = 1 + _CALLS_PER_WRITE


def uptime(settings: AdmiraltySettings, seed: int, source: str) -> float:
    """Unless it is set, Admiralty has run for between one and two hours."""
    return _HOUR * (1 + KeyedRandom(seed, source, "uptime").draw()) if settings.uptime is None else settings.uptime


def first_heartbeats(settings: AdmiraltySettings, uptime: float, has_labels: Mapping[Link, bool]) -> dict[Link, float]:
    """When each virtual node's first heartbeat after time zero is due.

    The agent's start-up is one queue of calls for its core client: it registers the nodes, lists what it watches,
    and then brings the nodes up to date, each in turn. A node's heartbeats count from its last write in that queue.
    """
    qps, burst, period = settings.controller_qps, settings.controller_burst, settings.heartbeat
    calls = _CALLS_PER_WRITE * len(has_labels) + len(start_up_lists(list(has_labels)))
    turns = deque((link, _CALLS_PER_WRITE + _CALLS_FOR_LABELS * labelled) for link, labelled in has_labels.items())
    last_writes: dict[Link, float] = {}
    while turns:
        link, left = turns.popleft()
        calls += 1
        if left > 1:
            turns.append((link, left - 1))
        else:
            last_writes[link] = max(0, calls - burst) / qps - uptime

    due: dict[Link, float] = {}
    earliest = min(last_writes.values(), default=0.0)
    for place, (link, written) in enumerate(last_writes.items(), 1):
        if written + period >= 0:
            due[link] = written + period
        else:
            # The rate limit has spread out the heartbeats since then, and they have stayed that far apart.
            due[link] = max(written, earliest + (_CALLS_PER_WRITE * place - burst) / qps) % period
    return due
