"""`bounded-fan-out`: Filter asks a few targets at once, and more only as they refuse."""

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.parallelize import Parallelizer
from towtank.clusters.kube.scheduler.search import Found
from towtank.clusters.kube.scheduler.status import CycleState, Refusal
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.proxy.handle import ProxyHandle, Target
from towtank.clusters.systems.admiralty.proxy.plugin import ProxyPostBind, TargetSearch


class WideningSearch(TargetSearch):
    """Each refusal, while nothing fits, brings in two more targets. So a pod that fits nowhere soon asks all."""

    handle: ProxyHandle

    async def in_parallel(self, state: CycleState, pod: Pod, nodes: list[NodeInfo], wanted: int) -> Found:
        if keys.NO_RESERVATION in pod.annotations:
            # No target is asked, so all may as well be scored.
            return await super().in_parallel(state, pod, nodes, wanted)
        rejections: dict[str, Refusal] = {}
        found, workers, settings = Found(rejections=rejections), Parallelizer(self.handle), self.handle.settings
        untried, clock = iter(nodes), self.handle.process.clock

        async def work() -> None:
            for node in untried:
                found.begun, began = found.begun + 1, clock.now
                if (refusal := await self.handle.framework.filter(state, pod, node)) is None:
                    found.feasible.append(node)
                    return
                rejections[node.name] = refusal
                if found.feasible:
                    return
                # A node that was passed over without a question says nothing about how full the fleet is.
                if clock.now > began and workers.working < settings.parallelism:
                    workers.start(work_unless_found())

        async def work_unless_found() -> None:
            if not found.feasible:
                await work()

        for _ in range(min(settings.fan_out, len(nodes))):
            workers.start(work())
        await workers.wait()
        return found


class ClearAskedTargets(ProxyPostBind):
    def contenders(self, pod: Pod) -> list[Target]:
        """Only the targets that were asked. The feedback controllers clear up any from before a restart."""
        return [self.handle.targets[node] for node in self.handle.memory(pod).created]
