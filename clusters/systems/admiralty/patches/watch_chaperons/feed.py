"""Hands an informer's events to the waits on chaperons, in place of their polls."""

import asyncio
from collections.abc import Callable

from towtank.clusters.kube.api.informer import Informer
from towtank.clusters.kube.objects import Pod
from towtank.clusters.sim.loop import resolve
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.wait import Wait


class Feed:
    """Hands an informer's events to the waits that they concern."""

    def __init__(
        self,
        chaperons: Informer[PodChaperon],
        of_chaperon: Callable[[PodChaperon], str],
        of_pod: Callable[[Pod], str],
        fallback: float,
    ) -> None:
        """The two functions give a chaperon and the pod that waits on it the same key."""
        self.waits: dict[str, list[Watching]] = {}
        self._of_chaperon, self._of_pod, self._fallback = of_chaperon, of_pod, fallback
        chaperons.on_change(self._on_chaperon)

    def pace(self, pod: Pod) -> "Watching":
        return Watching(self, self._of_pod(pod), self._fallback)

    def _on_chaperon(self, old: PodChaperon | None, new: PodChaperon | None) -> None:
        chaperon = new or old
        assert chaperon is not None
        for watching in self.waits.get(self._of_chaperon(chaperon), ()):
            watching.on_event(chaperon, gone=new is None)


class Watching:
    """A wait's first look is a call, and only events newer than what it has seen count, so lag does no harm."""

    def __init__(self, feed: Feed, key: str, fallback: float) -> None:
        self._feed, self._key, self._fallback = feed, key, fallback
        self._latest: PodChaperon | None = None
        self._gone = False
        self._sleep: asyncio.Future[None] | None = None

    def open(self) -> None:
        self._feed.waits.setdefault(self._key, []).append(self)

    def on_event(self, chaperon: PodChaperon, *, gone: bool) -> None:
        self._latest, self._gone = chaperon, gone
        if self._sleep is not None:
            resolve(self._sleep)

    async def pause(self, wait: Wait) -> bool:
        poll_at = wait.clock.now + self._fallback
        while wait.clock.now < poll_at:
            latest, seen = self._latest, wait.seen
            if latest and seen and latest.uid == seen.uid and (self._gone or latest.version > seen.version):
                wait.seen = None if self._gone else latest
                return True
            self._sleep = wait.clock.sleep_until(poll_at)
            await self._sleep
        return False

    def close(self) -> None:
        waits = self._feed.waits
        waits[self._key].remove(self)
        if not waits[self._key]:
            del waits[self._key]
