"""The proxy's side: it watches each target's chaperons, and a step starts from the answer that the last one had.

The watch brings whatever is newer, so Reserve and PreBind each save their first call. A chosen target then gets one
call more than a loser, not three.
"""

import math

from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Pod, submitted_name
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.patches.watch_chaperons.feed import Feed
from towtank.clusters.systems.admiralty.proxy.target import Target, Targets
from towtank.clusters.systems.admiralty.wait import Point, Wait

# The outcome of a wait, and the point to which it hands over.
_LEADS_TO = {"reserved": "Reserve", "allowed": "PreBind"}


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
    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self._latest = _LatestWaits(handle)

    def connect(self, link: Link) -> Target:
        return _WatchedTarget(self.handle, link, self._latest)
