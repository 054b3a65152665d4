"""The scheduler's picture of its cluster: which queues are active, who holds quota, and who waits in which queue.

Upstream keeps these apart, as the scheduler's cache and the queue manager. Both follow the same events.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from towtank.clusters.kube.objects import Namespace, Object
from towtank.clusters.kube.objects.resources import total
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.checks import Checks
from towtank.clusters.systems.kueue.keys import ADMISSION_GATED_BY
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import (
    ClusterQueue,
    Cohort,
    LocalQueue,
    ResourceFlavor,
    resolved_flavors,
)
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.pending import Info, PendingQueue, local_queue_of
from towtank.clusters.systems.kueue.quota import Holder, Snapshot, cohorts_above
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.clusters.systems.kueue.requeuer import Requeuer
from towtank.clusters.systems.kueue.topology.cache import TopologyCache
from towtank.clusters.systems.kueue.topology.second_pass import SecondPassQueue
from towtank.clusters.systems.kueue.usage_ledger import UsageLedger

# This is a Workload with the name of its ClusterQueue.
Head = tuple[Info, str]


def cluster_queue_of(process: Process, workload: Workload) -> ClusterQueue | Reason:
    """The ClusterQueue behind a Workload's LocalQueue, or else why there is none."""
    return _cluster_queue_behind(process, workload.namespace, workload.queue)


def _cluster_queue_behind(process: Process, namespace: str, name: str) -> ClusterQueue | Reason:
    queues = process.informer(ClusterQueue)
    if (local := process.informer(LocalQueue).get(namespace, name)) is not None:
        return queues.get("", local.cluster_queue) or Reason(reasons.CLUSTER_QUEUE_MISSING, local.cluster_queue)
    if (queue := queues.get("", name)) is not None and not queue.needs_local_queue:
        return queue
    return Reason(reasons.LOCAL_QUEUE_MISSING, name)


class Route(NamedTuple):
    """Where the name of a LocalQueue leads."""

    cluster_queue: ClusterQueue | Reason
    # This is the LocalQueue's own.
    stop_policy: str


class Cache:
    def __init__(self, process: Process, configuration: Configuration, checks: Checks, before: "Cache | None") -> None:
        """After a restart, `before` is the cache of the process that has ended."""
        self.configuration = configuration
        self._process, self._checks, self._chance = process, checks, process.chance.about("uid")
        self._workloads, self._cluster_queues = process.informer(Workload), process.informer(ClusterQueue)
        self._local_queues, self._cohorts = process.informer(LocalQueue), process.informer(Cohort)
        self._flavors, self._namespaces = process.informer(ResourceFlavor), process.informer(Namespace)
        # This is set by whatever could change the result of a cycle.
        self.changed = asyncio.Event()
        # Each ClusterQueue has one, under its name.
        self.queues: dict[str, PendingQueue] = defaultdict(PendingQueue)
        self.second_passes = SecondPassQueue(process, self.changed.set)
        sharing = configuration.admission_fair_sharing
        self._ledger: UsageLedger | None = None
        if sharing is not None:
            self._ledger = UsageLedger(sharing, lambda: process.clock.now, before._ledger if before else None)

        # These hold quota, or the scheduler has assumed that they do. Here and below, Workloads are listed by key.
        self._holders: dict[str, Holder] = {}
        self._not_ready: set[str] = set()
        # This has each Workload that is ready for a queue, with the name of the one that it waits in, if any.
        self._waiting: dict[str, str] = {}
        # The informer has yet to show these writes of the scheduler, listed by UID. One still under way has version 0.
        self._assumed: dict[str, Workload] = {}
        self._parents: dict[str, str] = {}
        self._requeuer = Requeuer(process, self.queues, self._parents, self.selects, self.changed.set)
        self._sample_due: float | None = None
        self._handlers: list[Callable[[], object]] = []

        self._snapshot, self._cycles = Snapshot(()), 0
        # The snapshot was made of these queues and cohorts, and has yet to learn of these holders.
        self._setup: object = None
        self._inactive: set[str] = set()
        # These have become active, but their status does not say so yet.
        self._activating: set[str] = set()
        self._unseen_holders: dict[str, None] = {}
        self._setup_changed = self._routes_changed = False
        # Every change of a Workload asks for these, which hold until any queue, flavour or check changes.
        self._route, self.why_inactive = cache(self._find_route), cache(self._find_why_inactive)

        self._topologies = TopologyCache(process, self._requeue_users_of, self.changed.set)
        self._workloads.on_change(self._on_workload)
        self._cluster_queues.on_change(self._on_cluster_queue)
        self._local_queues.on_change(self._on_local_queue)
        self._cohorts.on_change(self._on_cohort)
        self._namespaces.on_change(self._on_namespace)
        self._flavors.on_change(self._on_setup)
        process.informer(Topology).on_change(self._on_setup)
        checks.on_change(self._on_setup)

    async def synced(self) -> None:
        queues = (self._cluster_queues, self._local_queues, self._cohorts, self._flavors)
        for source in (self._workloads, *queues, self._namespaces, self._checks, self._topologies):
            await source.synced()

    def on_queues_changed(self, handler: Callable[[], object]) -> None:
        """`handler` is called whenever the `queue_blocker` of some Workload may have changed."""
        self._handlers.append(handler)

    def queue_blocker(self, workload: Workload) -> tuple[Reason, ...]:
        """Why the scheduler will not even look at this Workload, if a gate or its queues are the cause."""
        if gates := workload.annotations.get(ADMISSION_GATED_BY):
            return (Reason(reasons.ADMISSION_GATED, detail=gates),)
        queue, stop_policy = self.route_of(workload)
        if stop_policy:
            return (Reason(reasons.LOCAL_QUEUE_INACTIVE, workload.queue),)
        return (queue,) if isinstance(queue, Reason) else self.why_inactive(queue.name)

    def route_of(self, workload: Workload) -> Route:
        return self._route(workload.namespace, workload.queue)

    def _find_route(self, namespace: str, name: str) -> Route:
        local = self._local_queues.get(namespace, name)
        return Route(_cluster_queue_behind(self._process, namespace, name), local.stop_policy if local else "")

    def _find_why_inactive(self, name: str) -> tuple[Reason, ...]:
        """Nothing if the ClusterQueue is active. Otherwise CLUSTER_QUEUE_INACTIVE, followed by each cause."""
        if (queue := self._cluster_queues.get("", name)) is None:
            return (Reason(reasons.CLUSTER_QUEUE_MISSING, name),)
        flavors = resolved_flavors(queue, self._flavors.objects)
        causes = [Reason(reasons.QUEUE_ON_HOLD, name)] if queue.stop_policy or queue.deleting else []
        causes += [Reason(reasons.FLAVOR_NOT_FOUND, name, flavor.name) for flavor in flavors if flavor.missing]
        causes += self._checks.problems(queue)
        # A manager leaves topologies to its workers.
        if (flavor := self._topologies.missing(flavors)) is not None and not self._checks.is_multikueue(queue):
            causes.append(Reason(reasons.TOPOLOGY_NOT_FOUND, name, flavor.name, name=flavor.topology))
        if cohorts_above(queue.cohort, self._parents) is None:
            causes.append(Reason(reasons.COHORT_CYCLE, name, name=queue.cohort))
        return (Reason(reasons.CLUSTER_QUEUE_INACTIVE, name), *causes) if causes else ()

    def selects(self, queue: ClusterQueue, namespace: str) -> bool:
        if (selector := queue.namespace_selector) is None or not selector.requirements:
            return selector is not None
        found = self._namespaces.get("", namespace)
        return selector.matches({**(found.labels if found else {}), "kubernetes.io/metadata.name": namespace})

    def pods_ready_for_all(self) -> bool:
        return not self._not_ready

    def get(self, key: str) -> Workload | None:
        if (seen := self._workloads.objects.get(key)) is None:
            return None
        assumed = self._assumed.get(seen.uid)
        if assumed is not None and 0 < assumed.version <= seen.version:
            del self._assumed[seen.uid]
            return seen
        return assumed or seen

    def assume(self, workload: Workload) -> None:
        seen = self._workloads.objects.get(workload.key)
        if seen is not None and seen.uid == workload.uid:
            self._assumed[workload.uid] = workload
            self._update(workload.key)

    def push_entry_penalty(self, info: Info, queue: ClusterQueue) -> None:
        """The penalty is for the whole request, even if only a part is admitted."""
        if self._ledger is not None and queue.usage_based_admission:
            covered = [name for flavor in queue.all_flavors for name in flavor.quota]
            parts = zip(info.requests, info.counts, strict=True)
            requests = total({name: each[name] * count for name in each if name in covered} for each, count in parts)
            self._ledger.push_penalty(info.local_queue, info.key, requests)

    # What a cycle starts with

    def heads(self) -> list[Head]:
        """The Workloads that are due for a second pass, and the head of each active queue."""
        self._follow_setup()
        heads = []
        for key in self.second_passes.take():
            holder = self._holders.get(key)
            if holder is not None and self._is_active(holder.queue):
                heads.append((self._info(holder.workload), holder.queue))
            else:
                self.second_passes.update(key, holder.workload if holder else None)
        for name, pending in self.queues.items():
            if pending.fronts and self._is_active(name) and (head := pending.head(self._usage_in(name))):
                heads.append((head, name))
        return heads

    def snapshot(self) -> Snapshot:
        """This ends the life of the snapshot before it, and costs only as much as has changed since."""
        self._cycles += 1
        snapshot = self._snapshot
        snapshot.start_cycle(self._cycles, self._topologies.snapshot())
        for key in self._unseen_holders:
            snapshot.set_holder(key, self._holders.get(key))
        self._unseen_holders.clear()
        return snapshot

    async def wait_for_change(self) -> None:
        """Time alone changes only the order between LocalQueues, so a timer is set just while that may happen."""
        due = None if self._ledger is None else min(self._times_of_overtaking(self._ledger), default=None)
        if due is not None and due != self._sample_due:
            self._sample_due = due
            self._process.call_at(due, self.changed.set)
        await self.changed.wait()

    def _times_of_overtaking(self, ledger: UsageLedger) -> Iterable[float]:
        for name, pending in self.queues.items():
            usage_of = self._usage_in(name) if pending.fronts and self._is_active(name) else None
            if usage_of is not None and (head := pending.head(usage_of)) is not None:
                others = [each.local_queue for each in pending.contenders() if each.local_queue != head.local_queue]
                if (due := ledger.next_overtaking(head.local_queue, others)) is not None:
                    yield due

    def _is_active(self, name: str) -> bool:
        return name in self._snapshot.queues and name not in self._inactive and name not in self._activating

    def _usage_in(self, name: str) -> Callable[[str], float] | None:
        return self._ledger.usage if self._ledger and self._snapshot.queues[name].spec.usage_based_admission else None

    # Queues and what they depend on

    def _on_cluster_queue(self, old: ClusterQueue | None, new: ClusterQueue | None) -> None:
        if old is None or new is None or old.needs_local_queue != new.needs_local_queue:
            self._routes_changed = True
        if new is not None:
            self._requeuer.notify(new.cohort, new.name)
        elif old is not None:
            self._requeuer.notify_cohorts_of(old)
        self._on_setup()

    def _on_local_queue(self, old: LocalQueue | None, new: LocalQueue | None) -> None:
        if self._ledger is not None:
            self._ledger.on_local_queue(old, new)
        self._routes_changed = True
        self._on_setup()

    def _on_cohort(self, old: Cohort | None, new: Cohort | None) -> None:
        if old is not None:
            del self._parents[old.name]
        if new is not None:
            self._parents[new.name] = new.parent
            self._requeuer.notify(new.name)
        self._on_setup()

    def _on_namespace(self, old: Namespace | None, new: Namespace | None) -> None:
        if old is None or new is None:
            return
        for queue in self._cluster_queues.objects.values():
            was_selected = queue.namespace_selector and queue.namespace_selector.matches(old.labels)
            if not was_selected and self.selects(queue, new.name):
                self._requeuer.notify(queue.cohort, queue.name)

    def _on_setup(self, *_: Object | None) -> None:
        self._setup_changed = True
        self._route.cache_clear()
        self.why_inactive.cache_clear()
        self.changed.set()
        for handler in self._handlers:
            handler()

    def _follow_setup(self) -> None:
        """Changes to queues come in bursts, so the work that they cause waits until a cycle needs it."""
        if self._routes_changed:
            self._routes_changed = False
            for key, left in list(self._waiting.items()):
                self._update_waiting(key, self.get(key))
                # Whoever comes with a new or resumed LocalQueue is tried, however its like have fared.
                if (joined := self._waiting.get(key)) and joined != left:
                    self.queues[joined].queue_shape(self.queues[joined].infos[key].shape)
        if not self._setup_changed:
            return
        self._setup_changed = False
        queues = [
            replace(queue, quota={}, flavors=resolved_flavors(queue, self._flavors.objects))
            for queue in self._cluster_queues.objects.values()
        ]
        cohorts, inactive = list(self._cohorts.objects.values()), {q.name for q in queues if self.why_inactive(q.name)}
        for queue in queues:
            if queue.name in self._inactive and queue.name not in inactive:
                self._requeuer.notify(queue.cohort, queue.name)
                self._activate_soon(queue.name)
        if (queues, cohorts, inactive) != self._setup:
            self._setup, self._inactive = (queues, cohorts, inactive), inactive
            self._snapshot = Snapshot(queues, cohorts, inactive, cycle=self._cycles + 1)
            self._unseen_holders = dict.fromkeys(self._holders)
            if (ledger := self._ledger) is not None:
                self._snapshot.local_queue_usage = lambda workload: ledger.usage(local_queue_of(workload))
        if self._ledger is not None:
            for local in self._local_queues.objects.values():
                self._ledger.set_active(local.key, not local.stop_policy and self._is_active(local.cluster_queue))

    def _activate_soon(self, name: str) -> None:
        """Upstream takes heads once it has written the status. That races with the writes that requeue drained jobs."""

        def activate() -> None:
            self._activating.discard(name)
            self._on_setup()

        settings, now = self._process.settings, self._process.clock.now
        writes = 1 + 2 * self._process.chance.about("activation").draw(name, self._cycles)
        self._activating.add(name)
        self._process.call_at(now + writes * settings.write_time, activate)

    def _queue_of(self, workload: Workload) -> ClusterQueue | None:
        """Upstream's queue manager forgets a LocalQueue while it is stopped."""
        queue, stop_policy = self.route_of(workload)
        return None if isinstance(queue, Reason) or stop_policy else queue

    # Workloads

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        workload = new or old
        assert workload is not None
        if new is None:
            self._assumed.pop(workload.uid, None)
        self._update(workload.key)
        if old is not None and (new is None or new.status.finished or not new.active):
            self._requeue_associated(workload)
            if self._ledger is not None:
                self._ledger.drop_penalty(local_queue_of(workload), workload.key)
        elif self._ledger is not None and workload.admitted:
            # The penalty is settled only once the write shows, so the cycles just after an admission see it alone.
            self._ledger.settle(local_queue_of(workload), workload.key)

    def _update(self, key: str) -> None:
        """Put a Workload where its latest state belongs."""
        workload = self.get(key)
        # A deactivated Workload stops counting at once, although its pods have yet to stop.
        holding = workload if workload is not None and workload.holds_quota and workload.active else None
        if holding is not None or key in self._holders:
            self._update_holder(key, holding)
        self._update_waiting(key, workload)

    def _update_holder(self, key: str, workload: Workload | None) -> None:
        old = new = self._holders.pop(key, None)
        # The scheduler's own writes come twice: in the reply, and from the watch.
        if old is None or old.workload is not workload:
            new = Holder(workload, self._tie(workload)) if workload else None
        self._not_ready.discard(key)
        if new is not None:
            self._holders[key] = new
            if not new.workload.status.pods_ready:
                self._not_ready.add(key)
        self._unseen_holders[key] = None
        self._topologies.set_holder(key, workload)
        # The second pass of a Workload whose last one is still being written would have no version to write over.
        self.second_passes.update(key, workload if workload and workload.version else None)
        self.changed.set()
        if old and (new is None or (new.usage, new.workload.priority) != (old.usage, old.workload.priority)):
            self._requeue_associated(old.workload)
        self._requeuer.count(old, new)
        if self._ledger is not None:
            for holder, sign in ((old, -1), (new, 1)):
                if holder is not None and holder.workload.admitted:
                    self._ledger.add_admitted(local_queue_of(holder.workload), holder.usage, sign)

    def _update_waiting(self, key: str, workload: Workload | None) -> None:
        left, joined = self._waiting.pop(key, ""), ""
        if workload is not None and _is_admissible(workload):
            queue = self._queue_of(workload)
            self._waiting[key] = joined = queue.name if queue else ""
        self._requeuer.check_status_soon(left, joined)
        if left and left != joined:
            self.queues[left].delete(key)
            self.changed.set()
        if workload is not None and joined:
            info = self.queues[joined].infos.get(key)
            if info is not None and info.stands_for(workload):
                info.workload = workload
            else:
                self.queues[joined].push(self._info(workload))
                self.changed.set()

    def _info(self, workload: Workload) -> Info:
        return Info(workload, self.configuration, self._tie(workload))

    def _tie(self, workload: Workload) -> float:
        """Upstream breaks ties by UID, which is random."""
        return self._chance.draw(workload.name)

    # Trying inadmissible Workloads again

    def _requeue_associated(self, workload: Workload) -> None:
        """As upstream, this goes by the LocalQueue. So quota that a stopped LocalQueue gives back wakes nobody."""
        if (queue := self._queue_of(workload)) is not None:
            self._requeuer.notify(queue.cohort, queue.name)

    def _requeue_users_of(self, flavors: Collection[str] | None) -> None:
        for queue in self._cluster_queues.objects.values():
            if flavors is None or any(flavor.name in flavors for flavor in queue.all_flavors):
                self._requeuer.notify(queue.cohort, queue.name)


def _is_admissible(workload: Workload) -> bool:
    status = workload.status
    waits = status.reservation is None and not status.finished and status.requeue_at is None
    return (
        waits
        and not status.drained
        and workload.active
        and not workload.deleting
        and not workload.annotations.get(ADMISSION_GATED_BY)
    )
