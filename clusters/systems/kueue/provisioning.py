"""The admission check that has the autoscaler provide for a Workload before its job starts.

Once a Workload has quota, the check makes a ProvisioningRequest for its pods, as they will be on their flavours. It is
Ready when that is provisioned. If the request fails, or its booking ends before the Workload is admitted, the check
asks for a Retry: the Workload loses its quota, and its next request is the next attempt. After the last attempt, or
if the nodes are taken back, the check rejects the Workload.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import NotFound
from towtank.clusters.kube.api.workqueue import Reconciler, Syncing
from towtank.clusters.kube.objects import PodSpec
from towtank.clusters.kube.objects.provisioning import (
    BOOKING_EXPIRED,
    CAPACITY_REVOKED,
    CLASS_NAME,
    CONSUMES,
    FAILED,
    PROVISIONED,
    QUEUED,
    QUEUED_LABEL,
    ProvisioningRequest,
    RequestedPods,
)
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.checks import Checks
from towtank.clusters.systems.kueue.objects.checks import (
    PENDING,
    PROVISIONING,
    READY,
    REJECTED,
    RETRY,
    AdmissionCheck,
    CheckState,
)
from towtank.clusters.systems.kueue.objects.provisioning import SAME_TEMPLATES, ProvisioningRequestConfig
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Flavor, ResourceFlavor, resolved_flavors
from towtank.clusters.systems.kueue.objects.workload import PodSet, PodSetAssignment, Workload
from towtank.clusters.systems.kueue.workloads import record_events

# A Workload's annotations with this prefix become parameters of its requests.
PARAMETER_PREFIX = "provreq.kueue.x-k8s.io/"
# Upstream finds a request's Workload by its owner reference, and its check by its name. Here it has these labels.
WORKLOAD_LABEL, CHECK_LABEL = "towtank/workload", "towtank/admission-check"


def _attempt(request: ProvisioningRequest) -> int:
    return int(request.name.rpartition("-")[2])


def _is_lost(request: ProvisioningRequest, workload: Workload) -> bool:
    """A booking need only last until the Workload is admitted."""
    return request.status.state == FAILED or (request.status.state == BOOKING_EXPIRED and not workload.admitted)


def _managed(workload: Workload, config: ProvisioningRequestConfig) -> Iterator[tuple[PodSet, PodSetAssignment]]:
    reservation = workload.status.reservation
    for pod_set, assignment in zip(workload.pod_sets, reservation.assignments if reservation else (), strict=False):
        asks = any(name in pod_set.requests for name in config.managed_resources)
        if assignment.count and (asks or not config.managed_resources):
            yield pod_set, assignment


def _likeness(pod_set: PodSet, policy: str) -> tuple[object, ...]:
    """Pod sets with the same likeness are merged."""
    if policy == SAME_TEMPLATES:
        return pod_set.requests, pod_set.placement, pod_set.labels, pod_set.host_ports
    return (pod_set.requests, replace(pod_set.placement, spread=())) if policy else (pod_set.name,)


def requested_pods(
    workload: Workload, config: ProvisioningRequestConfig, flavors: Sequence[Flavor]
) -> list[RequestedPods]:
    requested: list[RequestedPods] = []
    likenesses: list[tuple[object, ...]] = []
    for pod_set, assignment in _managed(workload, config):
        if (likeness := _likeness(pod_set, config.merge_policy)) in likenesses:
            index = likenesses.index(likeness)
            requested[index] = replace(requested[index], count=requested[index].count + assignment.count)
            continue
        placement = pod_set.placement
        for flavor in flavors:
            if flavor.name in assignment.flavors.values():
                selector = {**placement.node_selector, **flavor.node_labels}
                tolerations = placement.tolerations + flavor.tolerations
                placement = replace(placement, node_selector=selector, tolerations=tolerations)
        spec = PodSpec(requests=pod_set.requests, placement=placement, host_ports=pod_set.host_ports)
        requested.append(RequestedPods(pod_set.name, assignment.count, spec, pod_set.labels))
        likenesses.append(likeness)
    return requested


def next_state(
    check: CheckState, workload: Workload, config: ProvisioningRequestConfig, request: ProvisioningRequest
) -> CheckState:
    """What the state of the latest request means for the check."""
    status = request.status
    if _is_lost(request, workload):
        if _attempt(request) > config.most_retries:
            return replace(check, state=REJECTED, message=status.message)
        cause = "failure" if status.state == FAILED else "booking expired"
        check = replace(check, message=f"Retrying after {cause}: {status.message}")
        if _attempt(request) <= check.retries:
            # This request has had its Retry already.
            return check
        backoff = min(config.first_backoff * 2 ** min(check.retries, 31), config.longest_backoff)
        return replace(check, state=RETRY, requeue_after=float(backoff))
    if status.state == CAPACITY_REVOKED:
        return replace(check, state=REJECTED, message=status.message) if workload.active else check
    if status.state == BOOKING_EXPIRED or (status.state == PROVISIONED and check.state == READY):
        return check
    if status.state != PROVISIONED:
        return replace(check, state=PENDING, message=status.message)
    selector = {label: status.details[key] for label, key in config.selector_details.items() if key in status.details}
    if request.provisioning_class == QUEUED:
        # The check stands in for GKE's webhook, which sends the pods to the nodes of their request.
        selector[QUEUED_LABEL] = request.uid
    return replace(
        check,
        state=READY,
        message=status.message,
        node_selector=selector,
        annotations={CONSUMES: request.name, CLASS_NAME: request.provisioning_class},
        pod_sets=tuple(each.name for each in request.pod_sets),
    )


class ProvisioningController:
    def __init__(self, process: Process, client: Client, checks: Checks) -> None:
        self._client, self._checks = client, checks
        self._workloads, self._queues = process.informer(Workload), process.informer(ClusterQueue)
        self._flavors = process.informer(ResourceFlavor)
        self._configs, requests = process.informer(ProvisioningRequestConfig), process.informer(ProvisioningRequest)
        # By the key of a Workload, its requests are listed by name.
        self._owned: dict[str, dict[str, ProvisioningRequest]] = {}
        caches: list[Syncing] = [self._workloads, self._queues, self._flavors, self._configs, requests, checks]
        self._queue = Reconciler(process, self._reconcile, caches)
        checks.register(PROVISIONING, lambda check: self._config_of(check) is not None)
        checks.on_change(self._on_checks)
        self._configs.on_change(lambda old, new: checks.changed())
        self._workloads.on_change(self._on_workload)
        requests.on_change(self._on_request)

    def _config_of(self, check: AdmissionCheck | None) -> ProvisioningRequestConfig | None:
        return None if check is None else self._configs.get("", check.parameters)

    def _on_checks(self) -> None:
        for workload in self._workloads.objects.values():
            self._on_workload(None, workload)

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        if (workload := new or old) is not None and (
            workload.key in self._owned or (workload.holds_quota and workload.checks_of(PROVISIONING))
        ):
            self._queue.add(workload.key)

    def _on_request(self, old: ProvisioningRequest | None, new: ProvisioningRequest | None) -> None:
        if (request := new or old) is None or WORKLOAD_LABEL not in request.labels:
            return
        key = f"{request.namespace}/{request.labels[WORKLOAD_LABEL]}"
        owned = self._owned.setdefault(key, {})
        owned[request.name] = request
        if new is None:
            del owned[request.name]
        if not owned:
            del self._owned[key]
        self._queue.add(key)

    async def _reconcile(self, key: str) -> None:
        workload, owned = self._workloads.objects.get(key), list(self._owned.get(key, {}).values())
        if workload is None or not workload.holds_quota or workload.status.eviction is not None:
            await self._delete(owned)
            return
        wanted, kept, lacking = workload, [], []
        for check in workload.checks_of(PROVISIONING):
            config = self._config_of(self._checks.get(check.name))
            if config is None:
                check = replace(check, state=PENDING, message="the check is not active")
            elif not any(_managed(workload, config)):
                check = replace(check, state=READY, message="the provisioning request is not needed")
            elif (request := self._latest(owned, workload, check, config)) is None:
                if check.state != READY:
                    lacking.append((check, config, check.retries + 1))
            else:
                kept.append(request)
                check = next_state(check, workload, config, request)
                if check.state == PENDING and _is_lost(request, workload):
                    lacking.append((check, config, _attempt(request) + 1))
            checks = tuple(check if each.name == check.name else each for each in wanted.status.checks)
            wanted = wanted.with_status(checks=checks)
        if wanted != workload:
            await self._client.update_status(wanted)
            changed = zip(workload.status.checks, wanted.status.checks, strict=True)
            record_events(self._client, *("AdmissionCheckUpdated" for old, new in changed if old.state != new.state))
        await self._delete([request for request in owned if request not in kept])
        for check, config, attempt in lacking:
            await self._create(workload, check.name, config, attempt)

    def _latest(
        self, owned: list[ProvisioningRequest], workload: Workload, check: CheckState, config: ProvisioningRequestConfig
    ) -> ProvisioningRequest | None:
        """A request that was made from another version of the config is of no use."""
        usable = (
            request
            for request in owned
            if (request.owner, request.labels[CHECK_LABEL]) == (workload.uid, check.name)
            and request.provisioning_class == config.provisioning_class
            and _parameters(workload, config).items() <= request.parameters.items()
        )
        return max(usable, key=_attempt, default=None)

    async def _create(self, workload: Workload, check: str, config: ProvisioningRequestConfig, attempt: int) -> None:
        assert workload.status.reservation is not None
        if (queue := self._queues.get("", workload.status.reservation.cluster_queue)) is None:
            return
        request = ProvisioningRequest(
            name=f"{workload.name}-{check}-{attempt}",
            namespace=workload.namespace,
            labels={WORKLOAD_LABEL: workload.name, CHECK_LABEL: check},
            owner=workload.uid,
            provisioning_class=config.provisioning_class,
            parameters=_parameters(workload, config),
            pod_sets=tuple(requested_pods(workload, config, resolved_flavors(queue, self._flavors.objects))),
        )
        await self._client.create(request)
        record_events(self._client, "ProvisioningRequestCreated")

    async def _delete(self, requests: list[ProvisioningRequest]) -> None:
        for request in requests:
            with suppress(NotFound):
                await self._client.delete(request)


def _parameters(workload: Workload, config: ProvisioningRequestConfig) -> dict[str, str]:
    own = ((key, value) for key, value in workload.annotations.items() if key.startswith(PARAMETER_PREFIX))
    return {**config.parameters, **{key.removeprefix(PARAMETER_PREFIX): value for key, value in own}}
