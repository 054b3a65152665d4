"""The candidate's side: it watches the chaperons of its own cluster."""

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.candidate import CandidateWatch
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.patches.watch_chaperons.feed import Feed
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.clusters.systems.admiralty.wait import Pace


class WatchChaperons(CandidateWatch):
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
