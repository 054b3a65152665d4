"""Serves ProvisioningRequests, by which a queue asks for room for all of a job's pods before any of them exists.

- check-capacity succeeds if the pods fit on the nodes that the cluster has or has ordered.
- best-effort-atomic-scale-up orders, from one group, nodes for all the pods that do not fit, or else orders none. It
  succeeds when the order is placed, so the job's pods may still wait for their nodes.
- GKE's queued-provisioning orders new nodes for all the pods, and succeeds once they have all arrived. The cloud takes
  them back after `maxRunDurationSeconds`.

The room of a request that has succeeded is booked: it keeps its nodes, and later requests cannot count on it. A booking
means nothing to the scheduler, which may give that room to any pod.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.controllers.autoscaler.cloud import GROUP_LABEL, RUN_DURATION, Orders
from towtank.clusters.kube.controllers.autoscaler.scale_up import ScaleUp
from towtank.clusters.kube.controllers.autoscaler.simulation import Batch, Simulation
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.objects.provisioning import (
    ACCEPTED,
    ATOMIC,
    BOOKING_EXPIRED,
    CAPACITY_REVOKED,
    CHECK_CAPACITY,
    FAILED,
    LONGEST_RUN,
    MAX_RUN_DURATION,
    PROVISIONED,
    QUEUED,
    QUEUED_LABEL,
    ProvisioningRequest,
    on_queued_nodes,
    run_duration,
)
from towtank.clusters.kube.process import Process

_BOOKING, _EXPIRY = 600.0, 7 * 86400.0
_FIRST_RETRY, _LONGEST_RETRY = 60.0, 600.0
_FOUND = "Capacity is found in the cluster"
_NOT_FOUND = "Capacity is not found, CA will try to find it later."


def _is_open(request: ProvisioningRequest) -> bool:
    state = request.status.state
    return state in ("", ACCEPTED, PROVISIONED) or (state == BOOKING_EXPIRED and request.provisioning_class == QUEUED)


class Requests:
    def __init__(
        self,
        process: Process,
        simulation: Simulation,
        scale_up: ScaleUp,
        orders: Orders,
        on_change: Callable[[], object],
    ) -> None:
        self._process, self._client, self._on_change = process, process.client(), on_change
        self._simulation, self._scale_up, self._orders = simulation, scale_up, orders
        self._open: dict[str, ProvisioningRequest] = {}
        # By UID, a request that found no room has the time of its next try, and the wait before that try.
        self._retries: dict[str, tuple[float, float]] = {}
        # By then, some request needs a scan even if nothing has changed.
        self.due = math.inf
        self.informer = process.informer(ProvisioningRequest)
        self.informer.on_change(self._on_request)

    async def serve(self, consumers: Counter[str]) -> None:
        """`consumers` counts, by the key of a request, those of its pods that have a node or have been placed."""
        self.due, waiting = math.inf, []
        for request in sorted(self._open.values(), key=lambda request: request.created):
            if request.status.provisioned_at is None:
                waiting.append(request)
            else:
                await self._keep(request, request.status.provisioned_at, consumers[request.key])
        for request in waiting:
            await (self._queue(request) if request.provisioning_class == QUEUED else self._try(request))

    async def _keep(self, request: ProvisioningRequest, since: float, consumers: int) -> None:
        """Hold a request's booking until its pods have taken the room, or have had their time to."""
        duration = run_duration(request.parameters) if request.provisioning_class == QUEUED else None
        if duration is not None and self._has_passed(since + duration):
            self._write(request, CAPACITY_REVOKED, "The nodes have reached their maximum run duration")
        elif request.status.state != PROVISIONED:
            return
        elif self._has_passed(since + _BOOKING):
            self._write(request, BOOKING_EXPIRED, "Capacity reservation time is expired")
        elif consumers >= sum(each.count for each in request.pod_sets):
            self._write(request, BOOKING_EXPIRED, "Capacity booking consumed: all pods scheduled")
        else:
            await self._simulation.place(self._pods_of(request))

    async def _try(self, request: ProvisioningRequest) -> None:
        now, kind = self._process.clock.now, request.provisioning_class
        retry_at, waited = self._retries.get(request.uid, (now, 0.0))
        if self._has_passed(request.created + _EXPIRY):
            self._write(request, FAILED, "ProvisioningRequest is expired")
        elif not self._has_passed(retry_at):
            return
        elif await self._find_room(request):
            self._write(request, PROVISIONED, _FOUND, provisioned_at=now)
        elif kind == CHECK_CAPACITY and request.parameters.get("noRetry") == "true":
            self._write(request, FAILED, "CA could not find requested capacity")
        else:
            wait = min(2 * waited or _FIRST_RETRY, _LONGEST_RETRY)
            self._retries[request.uid], self.due = (now + wait, wait), min(self.due, now + wait)
            self._write(request, ACCEPTED, _NOT_FOUND)

    async def _find_room(self, request: ProvisioningRequest) -> bool:
        """The pods stay placed if there is room for them all."""
        before = self._simulation.mark()
        if not (left := await self._simulation.place(self._pods_of(request))):
            return True
        if request.provisioning_class == ATOMIC and (option := await self._scale_up.for_all(left, {}, {})):
            self._scale_up.order(option, request.key)
            return True
        self._simulation.revert(before)
        return False

    async def _queue(self, request: ProvisioningRequest) -> None:
        if (nodes := self._orders.by_request.get(request.uid)) is None:
            if len(request.pod_sets) > 1:
                self._write(request, FAILED, f"{QUEUED} takes only one pod set")
                return
            if (duration := run_duration(request.parameters)) is None:
                self._write(request, FAILED, f"{MAX_RUN_DURATION} must be a whole number from 1 to {LONGEST_RUN}")
                return
            lifetime = {RUN_DURATION: str(duration)}
            option = await self._scale_up.for_all(self._pods_of(request), {QUEUED_LABEL: request.uid}, lifetime)
            if option is None:
                self._write(request, FAILED, "No node group can add nodes for all of the pods")
                return
            self._scale_up.order(option, request.key)
            nodes = self._orders.by_request[request.uid] = [node for node, _ in option.nodes]
        else:
            await self._simulation.place(self._pods_of(request))
        details = {"ResizeRequestName": request.uid, "NodeGroupName": nodes[0].labels[GROUP_LABEL]}
        if any(node.name in self._orders.upcoming for node in nodes):
            self._write(request, ACCEPTED, "Provisioning Request was successfully queued.", details=details)
        else:
            message = "Provisioning Request was successfully provisioned."
            self._write(request, PROVISIONED, message, details=details, provisioned_at=self._process.clock.now)

    def _pods_of(self, request: ProvisioningRequest) -> list[Batch]:
        batches = []
        for pod_set in request.pod_sets:
            spec = on_queued_nodes(pod_set.spec, request) if request.provisioning_class == QUEUED else pod_set.spec
            pod = Pod(name=pod_set.name, namespace=request.namespace, labels=pod_set.labels, spec=spec)
            batches.append([replace(pod, uid=f"{request.uid}/{pod.name}/{each}") for each in range(pod_set.count)])
        return list(filter(None, batches))

    def _has_passed(self, time: float) -> bool:
        """If it has not, a scan is due then."""
        if time > self._process.clock.now:
            self.due = min(self.due, time)
        return time <= self._process.clock.now

    def _write(self, request: ProvisioningRequest, state: str, message: str, **more: Any) -> None:
        if (status := replace(request.status, state=state, message=message, **more)) != request.status:
            self._process.spawn(self._update(replace(request, status=status)))

    async def _update(self, request: ProvisioningRequest) -> None:
        try:
            await self._client.update_status(request)
        except ApiError:
            # The next scan decides again.
            self._on_change()

    def _on_request(self, old: ProvisioningRequest | None, new: ProvisioningRequest | None) -> None:
        if new is not None and _is_open(new):
            self._open[new.uid] = new
        elif old is not None:
            self._open.pop(old.uid, None)
            self._retries.pop(old.uid, None)
            self._orders.by_request.pop(old.uid, None)
        self._on_change()
