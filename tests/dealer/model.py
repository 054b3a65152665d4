"""The dealer's scheduler, with its setting and its record."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from towtank.clusters.kube.api.errors import AlreadyExists, NotFound
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.kube.objects import INSTANCE, STANDS_FOR, Patch, Pod, PodTemplate
from towtank.clusters.kube.objects.pod import DEFAULT_SCHEDULER
from towtank.clusters.kube.settings import KubeSettings, setting
from towtank.clusters.sim.log import BaseRecord
from towtank.clusters.systems.system import System

SCHEDULER = "dealer-scheduler"
# On a submitted pod, so that a restarted dealer does not deal it again.
_DEALT_TO = "dealer/target"


@dataclass(frozen=True)
class DealerSettings(KubeSettings):
    deal_time: float = setting(4.0, "interval", "operator", "How long the dealer takes over each pod")


class Dealt(BaseRecord, frozen=True):
    pod: str
    target: str


class DealerScheduler:
    def __init__(self, process, links):
        self._process, self._client, self._pods = process, process.client(), process.informer(Pod)
        self._targets = {link.target: process.client(link=link) for link in links}
        self._copies = {link.target: process.informer(Pod, link=link) for link in links}
        self._turn = 0
        self._undealt = Controller(process, self._deal, [self._pods])
        self._dealt = Controller(process, self._follow, [self._pods], workers=8)
        for informer in (self._pods, *self._copies.values()):
            informer.on_change(self._on_pod)

    def _on_pod(self, old, new):
        if new is None:
            return
        if new.spec.scheduler_name == SCHEDULER and _DEALT_TO not in new.annotations:
            self._undealt.add(new.key)
        else:
            self._dealt.add(f"{new.namespace}/{new.annotations.get(STANDS_FOR, new.name)}")

    async def _deal(self, key):
        if (pod := self._pods.objects.get(key)) is None or _DEALT_TO in pod.annotations:
            return
        await asyncio.sleep(DealerSettings.of(self._process.settings).deal_time)
        target = list(self._targets)[self._turn % len(self._targets)]
        self._turn += 1
        with suppress(NotFound):
            await self._client.patch(Pod, pod.namespace, pod.name, Patch(annotations={_DEALT_TO: target}))
            self._process.log(Dealt(self._process.clock.now, self._process.cluster, pod.name, target))

    async def _follow(self, key):
        """Create the pod's copy in its target, and then bring the copy's phase back."""
        if (pod := self._pods.objects.get(key)) is None or (target := pod.annotations.get(_DEALT_TO)) is None:
            return
        name = f"{pod.name}-dealt"
        with suppress(AlreadyExists, NotFound):
            if (copy := self._copies[target].get(pod.namespace, name)) is None:
                spec = replace(pod.spec, scheduler_name=DEFAULT_SCHEDULER)
                template = PodTemplate(pod.namespace, spec, pod.labels, {STANDS_FOR: pod.name, INSTANCE: ""})
                await self._targets[target].create(template.named(name))
            elif copy.status.phase != pod.status.phase:
                await self._client.patch(Pod, pod.namespace, pod.name, Patch(phase=copy.status.phase))


class Dealer(System):
    name = "dealer"
    records = (Dealt,)
    settings_class = DealerSettings
    read_links = (SCHEDULER,)

    def components(self):
        return {SCHEDULER: partial(DealerScheduler, links=self.cluster.links)}
