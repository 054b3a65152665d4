"""`watch-chaperons`: both plugins hear of changes from an informer, and poll only as a fallback."""

import asyncio
import math
from collections.abc import Callable

from towtank.clusters.kube.api.informer import Informer
from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Node, Pod, submitted_name
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.status import Rejections
from towtank.clusters.sim.loop import resolve
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.candidate import CandidateWatch
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.proxy.handle import ProxyHandle, Target, Targets
from towtank.clusters.systems.admiralty.proxy.plugin import ProxyPlugin, ProxyPostFilter
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.clusters.systems.admiralty.wait import Pace, Point, Wait

# The outcome of a wait, and the point to which it hands over.
_LEADS_TO = {"reserved": "Reserve", "allowed": "PreBind"}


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


class WatchChaperons(CandidateWatch):
    """The candidate's side: it watches the chaperons of its own cluster."""

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self._handle, chaperons = handle, handle.process.informer(PodChaperon)
        chaperons.on_change(self._wake_on_permission)
        fallback = AdmiraltySettings.of(handle.settings).watch_fallback
        self._feed = Feed(chaperons, lambda each: each.key, lambda pod: pod.key, fallback)

    def pace(self, pod: Pod) -> Pace:
        return self._feed.pace(pod)

    def _wake_on_permission(self, old: PodChaperon | None, new: PodChaperon | None) -> None:
        """A candidate whose reservation has just run out still looks reserved, and need not sit out its backoff."""
        if old and new and keys.IS_ALLOWED in new.annotations and keys.IS_ALLOWED not in old.annotations:
            self._handle.activate(new.namespace, new.name, "CandidateAllowed")


class _LatestWaits:
    """Each waiting pod's latest wait on each target."""

    def __init__(self, handle: Handle) -> None:
        self._pods = handle.pods
        self._by_pod: dict[str, dict[Target, Wait]] = {}
        handle.pods.on_change(self._on_pod)

    def swap(self, target: Target, wait: Wait) -> Wait | None:
        latest = self._pods.get(wait.pod.namespace, wait.pod.name)
        if latest is None or latest.uid != wait.pod.uid or latest.node:
            return None
        waits = self._by_pod.setdefault(latest.uid, {})
        before, waits[target] = waits.get(target), wait
        return before

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and (new is None or new.node):
            self._by_pod.pop(old.uid, None)


class _WatchedTarget(Target):
    def __init__(self, handle: Handle, link: Link, latest: _LatestWaits) -> None:
        chaperons = handle.process.informer(PodChaperon, Selector(keys.PARENT_CLUSTER, link.source), link=link)
        super().__init__(handle, link)
        self._chaperons, self._latest = chaperons, latest
        chaperons.on_change(self._wake_on_reservation)
        fallback = self._settings.watch_fallback
        self._feed = Feed(chaperons, lambda each: each.labels.get(keys.PARENT_UID, ""), lambda pod: pod.uid, fallback)

    def wait(self, point: Point, pod: Pod, timeout: float = math.inf) -> Wait:
        wait = Wait(self._handle, pod, point, self.client, self._find, self._feed.pace(pod), timeout)
        before = self._latest.swap(self, wait)
        if (
            before is not None
            and _LEADS_TO.get(before.outcome) == point
            and wait.since - before.ended <= self._settings.poll_interval
        ):
            wait.handed_over, wait.seen = True, before.seen
            # What the watch brought between the two waits went to neither.
            if wait.seen is not None and (cached := self._chaperons.objects.get(wait.seen.key)) is not None:
                wait.seen = cached if cached.uid == wait.seen.uid and cached.version > wait.seen.version else wait.seen
        return wait

    def _wake_on_reservation(self, old: PodChaperon | None, new: PodChaperon | None) -> None:
        """As released, the source is not told when a candidate finds room, and the pod sleeps until another event."""
        if old and new and keys.IS_RESERVED in new.annotations and keys.IS_RESERVED not in old.annotations:
            self._handle.activate(new.namespace, submitted_name(new), "CandidateReserved")


class WatchedTargets(Targets):
    """The proxy's side: it watches each target's chaperons, and a step starts from the answer that the last one had.

    The watch brings whatever is newer, so Reserve and PreBind each save their first call. A chosen target then gets one
    call more than a loser, not three.
    """

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self._latest = _LatestWaits(handle)

    def connect(self, link: Link) -> Target:
        return _WatchedTarget(self.handle, link, self._latest)


class WakingPostFilter(ProxyPostFilter):
    """Two ways in which a pod could fall asleep though a target holds room, and no chaperon would change again."""

    def __init__(self, handle: ProxyHandle) -> None:
        super().__init__(handle)
        # By UID: the pod, and the virtual nodes that the proxy plugin passed and another plugin then rejected.
        self._overruled: dict[str, tuple[Pod, list[str]]] = {}
        self._nodes = handle.process.informer(Node)
        self._nodes.on_change(self._on_node)
        handle.pods.on_change(self._on_pod)

    def post_filter(self, pod: Pod, rejections: Rejections) -> None:
        if keys.NO_RESERVATION not in pod.annotations:
            if self.handle.memory(pod).unreserved:
                # These targets were passed over for one attempt only, and may well have room.
                self.handle.activate(pod.namespace, pod.name, "TargetsPassedOver")
            overruled = [node for node, (plugin, _) in rejections.items() if plugin != ProxyPlugin.name]
            self._overruled[pod.uid] = (pod, overruled)
            if any(_differ(self.handle.snapshot.by_name[name].node, self._nodes.get("", name)) for name in overruled):
                self.handle.activate(pod.namespace, pod.name, "VirtualNodeCaughtUp")
        super().post_filter(pod, rejections)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        """After a scale-up the reservation comes before the virtual node grows. That should cost no backoff."""
        if old is not None and _differ(old, new):
            for pod, overruled in self._overruled.values():
                if old.name in overruled:
                    self.handle.activate(pod.namespace, pod.name, "VirtualNodeCaughtUp")

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and (new is None or new.node):
            self._overruled.pop(old.uid, None)


def _differ(old: Node, new: Node | None) -> bool:
    return new is not None and (old.allocatable, old.labels) != (new.allocatable, new.labels)
