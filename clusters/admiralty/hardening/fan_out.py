"""`bounded-fan-out`: Filter asks a few targets at once, and more only as they refuse."""

from clusters.admiralty.proxy import ProxyPlugin
from clusters.objects import Pod, marks
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.plugin import CycleState
from clusters.scheduler.search import Crew, Found, NodeSearch


class WideningSearch(NodeSearch):
    """Each refusal, while nothing fits, brings in two more targets; so a pod that fits nowhere soon asks all."""

    async def in_parallel(self, state: CycleState, pod: Pod, nodes: list[NodeInfo], wanted: int) -> Found:
        if marks.NO_RESERVATION in pod.annotations:
            # No target is asked, so all may as well be scored.
            return await super().in_parallel(state, pod, nodes, wanted)
        found, crew, settings = Found(), Crew(self._handle), self._handle.settings
        untried, clock = iter(nodes), self._handle.process.clock

        async def work() -> None:
            for node in untried:
                found.begun, began = found.begun + 1, clock.now
                if (refusal := await self._handle.framework.filter(state, pod, node)) is None:
                    found.feasible.append(node)
                    return
                found.rejections[node.name] = refusal
                if found.feasible:
                    return
                # A node that was passed over without a question says nothing about how full the fleet is.
                if clock.now > began and crew.working < settings.parallelism:
                    crew.hire(work_unless_found())

        async def work_unless_found() -> None:
            if not found.feasible:
                await work()

        for _ in range(settings.fan_out):
            crew.hire(work())
        await crew.finish()
        return found


class FrugalProxy(ProxyPlugin):
    def contenders(self, pod: Pod) -> list[str]:
        """Only the targets that were asked. The feedback controllers clear up any from before a restart."""
        return list(self.memory(pod).created)
