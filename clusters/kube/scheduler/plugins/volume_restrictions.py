"""A pod whose volume claim does not exist fits nowhere. Of upstream's volume plugins, this is the first to say so."""

from towtank.clusters.kube.objects import PersistentVolumeClaim, Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.status import CycleState, Event, Status


class VolumeRestrictions(Plugin):
    events = Event.POD_DELETED | Event.NODE_ADDED | Event.CLAIM_ADDED

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self._following = False

    async def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        if not pod.spec.volume_claims:
            return None
        # Most schedulers of a fleet never meet a claim, so the watch starts with the first.
        claims = self.handle.process.informer(PersistentVolumeClaim)
        await claims.synced()
        if not self._following:
            claims.on_change(self._on_claim)
            self._following = True
        for name in pod.spec.volume_claims:
            if claims.get(pod.namespace, name) is None:
                return Status.unresolvable(f'persistentvolumeclaim "{name}" not found')
        return None

    def _on_claim(self, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None) -> None:
        # The claims that were there before the watch began are no news.
        if self._following and new is not None:
            self.handle.notify(Event.CLAIM_ADDED, "PvcAdd" if old is None else "PvcUpdate")
