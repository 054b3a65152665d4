"""The scheduling cycle, of which one runs at a time, and the binding cycles that run beside it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from towtank.clusters.kube import log
from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.objects import Condition, Node, Patch, Pod
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE
from towtank.clusters.kube.scheduler.cache import Cache, CacheError
from towtank.clusters.kube.scheduler.failure import Failure, count_reasons, counted_message, fold
from towtank.clusters.kube.scheduler.framework import Framework
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.handlers import Handlers
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.plugins.defaults import with_defaults
from towtank.clusters.kube.scheduler.queue import QueuedPod, SchedulingQueue
from towtank.clusters.kube.scheduler.rejections import Tally, tally
from towtank.clusters.kube.scheduler.search import EXTENDER, VETO, Extender, Found, NodeSearch
from towtank.clusters.kube.scheduler.status import ONLY_NODES, CycleState, Event, Refusal

Scores = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Profile:
    """What sets one scheduler apart from the default one."""

    # They run after the default plugins.
    plugins: Sequence[Plugin]
    search: NodeSearch
    unschedulable_timeout: float
    # These are among `plugins`, and move to the front for Filter alone.
    filter_first: Sequence[Plugin] = ()
    # When the scheduler started, which fixes the phase of the queue's 30 s flush. With None, the seed draws that.
    started: float | None = None


class Scheduler:
    def __init__(self, handle: Handle, profile: Profile, extender: Extender) -> None:
        self._handle, self._profile, self._process = handle, profile, handle.process
        self._cache, self._extender = Cache(), extender
        build = self._process.picks.build
        self._forget, self._on_forget_error = build(ForgetPod), build(HandleForgetError)
        self._rejecters = build(RecordRejecters)
        handle.framework = self._framework = Framework(with_defaults(handle, profile.plugins), profile.filter_first)
        handle.queue = self._queue = SchedulingQueue(
            self._process,
            handle.role,
            self._framework.is_gated,
            self._framework.events,
            profile.unschedulable_timeout,
            profile.started,
        )
        handlers = Handlers(self._cache, self._queue, self._framework, handle.terms)
        self._nodes = self._process.informer(Node)
        self._nodes.on_change(handlers.on_node)
        handle.pods.on_change(handlers.on_pod)
        handle.pods.on_tombstone(handlers.on_pod_tombstone)
        self._process.spawn(self._run())

    async def _run(self) -> None:
        await self._nodes.synced()
        await self._handle.pods.synced()
        while True:
            queued = await self._queue.pop()
            if queued.pod.deleting or self._cache.is_assumed(queued.pod):
                self._process.log(log.Queued(*self._handle.about(queued.pod), "none", "Skipped"))
            else:
                await self._scheduling_cycle(queued)

    async def _scheduling_cycle(self, queued: QueuedPod) -> None:
        pod, record = queued.pod, self._process.log
        state: CycleState = {}
        record(log.CycleStarted(*self._handle.about(pod), queued.attempts))
        self._handle.snapshot = self._cache.snapshot()

        found, failure = await self._filter(state, pod)
        node = ""
        scores: Scores = {}
        searched = self._process.clock.now
        if failure is None:
            node, scores = self._choose(state, queued, found.feasible)
            failure = await self._reserve(state, queued, node)
        why = (failure.reason, failure.message, failure.point, failure.plugin) if failure else ("", "", "", "")
        reserving = self._process.clock.now - searched
        rejections = fold(found.tallies) if found.tallies else ()
        record(log.CycleEnded(*self._handle.about(pod), node, *why, rejections, scores, reserving))
        if failure is not None:
            await self._handle_failure(queued, failure)
            record(log.CycleFreed(*self._handle.about(pod)))

    async def _filter(self, state: CycleState, pod: Pod) -> tuple[Found, Failure | None]:
        nodes = self._handle.nodes
        if not nodes:
            return Found(), Failure("no nodes available to schedule pods", "Filter", reason=UNSCHEDULABLE)
        if (refusal := await self._framework.pre_filter(state, pod)) is not None:
            if refusal.status.code == "error":
                return Found(), Failure.at("PreFilter", refusal)
            rejections = dict.fromkeys((node.name for node in nodes), refusal)
            found = Found(rejections=rejections, tallies=tally(rejections))
            message = f"0/{len(nodes)} nodes are available: {refusal.status.message}."
            return found, await self._no_fit(state, pod, found, message)

        found = await self._search(state, pod)
        found.tallies = tally(found.rejections) if found.rejections else ()
        for each in found.tallies:
            if each.status.code == "error":
                return found, Failure.at("Filter", Refusal(each.plugin, each.status))
        if found.feasible:
            return found, None
        return found, await self._no_fit(state, pod, found, counted_message(len(nodes), count_reasons(found.tallies)))

    async def _search(self, state: CycleState, pod: Pod) -> Found:
        """A pod's nominated node is tried first, and taken without a look at any other if it fits."""
        nodes, vetoed = self._handle.nodes, self._extender.rejects
        nominated = self._handle.snapshot.by_name.get(pod.status.nominated_node)
        if nominated and await self._framework.filter(state, pod, nominated) is None and nominated.name not in vetoed:
            return Found([nominated])
        if ONLY_NODES in state:
            nodes = [node for node in nodes if node.name in state[ONLY_NODES]]
        found = await self._profile.search.find(state, pod, nodes) if nodes else Found()
        if vetoed:
            found.rejections = {
                **found.rejections,
                **{each.name: VETO for each in found.feasible if each.name in vetoed},
            }
            found.feasible = [node for node in found.feasible if node.name not in vetoed]
        return found

    async def _no_fit(self, state: CycleState, pod: Pod, found: Found, message: str) -> Failure:
        rejecters = self._rejecters.of(found.tallies)
        remedy = await self._framework.post_filter(state, pod, found.rejections)
        message = f"{message} {remedy.message}".rstrip()
        return Failure(message, "Filter", reason=UNSCHEDULABLE, rejecters=rejecters, nominated=remedy.node)

    def _choose(self, state: CycleState, queued: QueuedPod, nodes: list[NodeInfo]) -> tuple[str, Scores]:
        if len(nodes) == 1:
            return nodes[0].name, {}
        by_plugin = self._framework.score(state, queued.pod, nodes)
        by_node = list(zip(*by_plugin.values(), strict=True))
        totals = list(map(sum, by_node))
        ranking = sorted(range(len(nodes)), key=totals.__getitem__, reverse=True)
        tied = [nodes[index].name for index in ranking[: totals.count(totals[ranking[0]])]]
        # Sorted, so that the order in which targets happened to answer does not decide.
        name = self._process.chance.pick(sorted(tied), f"tie {queued.pod.name}", queued.attempts)
        chosen, logged = ranking[tied.index(name)], ranking[: self._process.settings.logged_scores]
        if chosen not in logged:
            logged[-1] = chosen
        return name, {nodes[index].name: dict(zip(by_plugin, by_node[index], strict=True)) for index in logged}

    async def _reserve(self, state: CycleState, queued: QueuedPod, node: str) -> Failure | None:
        """Assume, Reserve and Permit; then start the binding cycle."""
        try:
            assumed = self._cache.assume(queued.pod, node)
        except CacheError as error:
            return Failure(str(error), "Assume")
        self._framework.nominations.set(assumed, "")
        for point in ("Reserve", "Permit"):
            if (refusal := await self._framework.run(point.lower(), state, assumed, node)) is not None:
                await self._framework.run("unreserve", state, assumed, node)
                with suppress(CacheError):
                    self._cache.forget(assumed)
                return Failure.at(point, refusal)
        self._process.spawn(self._binding_cycle(state, queued, assumed))
        return None

    async def _binding_cycle(self, state: CycleState, queued: QueuedPod, assumed: Pod) -> None:
        node, framework, record = assumed.node, self._framework, self._process.log
        if (refusal := await framework.wait_on_permit(self._process, state, assumed, node)) is not None:
            failure = Failure.at("Permit", refusal)
        elif (refusal := await framework.run("pre_bind", state, assumed, node)) is not None:
            failure = Failure.at("PreBind", refusal)
        elif (refusal := await framework.bind(state, assumed, node)) is not None:
            failure = Failure.at("Bind", refusal)
        else:
            record(log.BindingEnded(*self._handle.about(assumed), node))
            await framework.run("post_bind", state, assumed, node)
            return

        why = (failure.reason, failure.message, failure.point, failure.plugin)
        record(log.BindingEnded(*self._handle.about(assumed), node, *why))
        await framework.run("unreserve", state, assumed, node)
        try:
            self._forget.forget(self._cache, assumed, queued.pod)
        except CacheError:
            await self._on_forget_error.handle(lambda: self._handle_failure(queued, failure))
            return
        # The freed room may suit other pods. A pod that a plugin rejected must not be woken by its own failure.
        if failure.reason == UNSCHEDULABLE:
            await self._handle_failure(queued, failure)
            self._queue.on_event(Event.POD_DELETED, "AssignedPodDelete", lambda other: other.uid != assumed.uid)
        else:
            self._queue.on_event(Event.POD_DELETED, "AssignedPodDelete")
            await self._handle_failure(queued, failure)

    async def _handle_failure(self, queued: QueuedPod, failure: Failure) -> None:
        """Queue the pod again if it still waits, and say on the pod why it failed."""
        pod = queued.pod
        latest = self._handle.pods.get(pod.namespace, pod.name)
        if latest is not None and latest.uid == pod.uid and not latest.node:
            queued.pod = pod = latest
            self._queue.add_failed(queued, failure.rejecters)
            nominated = pod.status.nominated_node if failure.nominated is None else failure.nominated
            self._framework.nominations.set(pod, nominated)
        elif latest is not None:
            return
        condition = Condition(False, failure.reason, failure.message)
        if pod.status.scheduled != condition or failure.nominated not in (None, pod.status.nominated_node):
            patch = Patch(scheduled=condition, nominated_node=failure.nominated)
            with suppress(ApiError):
                await self._handle.client.patch(Pod, pod.namespace, pod.name, patch, ordinal=queued.attempts)


# The steps below were different in some release. Each is followed by that older form.


class ForgetPod:
    """Frees the room of a pod whose binding cycle has failed."""

    def forget(self, cache: Cache, assumed: Pod, original: Pod) -> None:
        cache.forget(assumed)


class ForgetOriginalPod(ForgetPod):
    """The original names no node, so the cache refuses to forget it."""

    def forget(self, cache: Cache, assumed: Pod, original: Pod) -> None:
        cache.forget(original)


class HandleForgetError:
    """What becomes of a pod that the cache would not forget."""

    async def handle(self, requeue: Callable[[], Awaitable[None]]) -> None:
        await requeue()


class DropPodOnForgetError(HandleForgetError):
    async def handle(self, requeue: Callable[[], Awaitable[None]]) -> None:
        pass


class RecordRejecters:
    """Names those whose events are to wake a pod that fits nowhere."""

    def of(self, tallies: Sequence[Tally]) -> list[str]:
        return list(dict.fromkeys([each.plugin for each in tallies]))


class ExtenderNotRecorded(RecordRejecters):
    def of(self, tallies: Sequence[Tally]) -> list[str]:
        return [name for name in super().of(tallies) if name != EXTENDER]
