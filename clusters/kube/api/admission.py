"""The steps that a new pod passes before it is stored. Each returns the pod, changed or not, or refuses it."""

from collections.abc import Callable

from msgspec.structs import replace

from towtank.clusters.kube.api.errors import Forbidden
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.objects import Pod, PriorityClass, ResourceQuota, ServiceAccount, ValidatingWebhook
from towtank.clusters.kube.objects.quantity import format_amount

Step = Callable[[Store, Pod], Pod]

BUILT_IN_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def _refusal(pod: Pod, why: str) -> Forbidden:
    return Forbidden(f'pods "{pod.name}" is forbidden: {why}')


def require_service_account(store: Store, pod: Pod) -> Pod:
    account = pod.spec.service_account
    # A controller gives every namespace its "default" account.
    if account != "default" and store.get(ServiceAccount, pod.namespace, account) is None:
        raise _refusal(
            pod,
            f'error looking up service account {pod.namespace}/{account}: serviceaccount "{account}" not found',
        )
    return pod


def resolve_priority(store: Store, pod: Pod) -> Pod:
    name = pod.spec.priority_class
    if name in BUILT_IN_PRIORITIES:
        found: PriorityClass | None = PriorityClass(name=name, value=BUILT_IN_PRIORITIES[name])
    elif name:
        found = store.get(PriorityClass, "", name)
        if found is None:
            raise _refusal(pod, f"no PriorityClass with name {name} was found")
    elif pod.spec.priority:
        return pod
    else:
        found = next((each for each in store.all(PriorityClass) if each.global_default), None)
    if found is None:
        return pod
    spec = replace(pod.spec, priority_class=found.name, priority=found.value, never_preempts=found.never_preempts)
    return replace(pod, spec=spec)


def ask_webhooks(store: Store, pod: Pod, operation: str = "create") -> Pod:
    for webhook in store.all(ValidatingWebhook):
        if operation in webhook.operations and webhook.match_labels.items() <= pod.labels.items():
            raise Forbidden(f'admission webhook "{webhook.name}" denied the request: {webhook.message}')
    return pod


class EnforceQuota:
    """It keeps running sums, since a long run leaves very many finished pods in the store."""

    def __init__(self) -> None:
        # By namespace, the pods use this much of each thing that a quota has limited so far.
        self._used: dict[str, dict[str, int]] = {}

    def __call__(self, store: Store, pod: Pod) -> Pod:
        for quota in store.all(ResourceQuota):
            if quota.namespace == pod.namespace:
                self._check(store, pod, quota)
        return pod

    def _check(self, store: Store, pod: Pod, quota: ResourceQuota) -> None:
        names = sorted(quota.hard)
        # A quota on CPU or memory obliges every pod to state them.
        unstated = [name for name in names if name.rpartition(".")[2] in ("cpu", "memory") and _use(pod, name) is None]
        if unstated:
            raise _refusal(pod, f"failed quota: {quota.name}: must specify {','.join(unstated)}")
        asked = {name: amount for name in names if (amount := _use(pod, name))}
        used = {name: self._in_use(store, pod.namespace, name) for name in asked}
        if over := [name for name in asked if used[name] + asked[name] > quota.hard[name]]:
            requested, in_use, limited = (
                ",".join(f"{name}={format_amount(name, amounts[name])}" for name in over)
                for amounts in (asked, used, quota.hard)
            )
            raise _refusal(
                pod, f"exceeded quota: {quota.name}, requested: {requested}, used: {in_use}, limited: {limited}"
            )

    def _in_use(self, store: Store, namespace: str, name: str) -> int:
        if not self._used:
            store.tables["Pod"].listeners.append(self._on_pod)
        if name not in (sums := self._used.setdefault(namespace, {})):
            sums[name] = sum(_use(pod, name) or 0 for pod in store.all(Pod) if pod.namespace == namespace)
        return sums[name]

    def _on_pod(self, by: str, verb: str, old: Pod | None, new: Pod | None) -> None:
        for pod, sign in ((old, -1), (new, 1)):
            if pod is not None and (sums := self._used.get(pod.namespace)):
                for name in sums:
                    sums[name] += sign * (_use(pod, name) or 0)


def _use(pod: Pod, quota_name: str) -> int | None:
    if quota_name == "count/pods":
        return 1
    if pod.status.finished:
        return 0
    if quota_name == "pods":
        return 1
    if quota_name.startswith("limits."):
        return pod.spec.limits.get(quota_name.removeprefix("limits."))
    return pod.spec.requests.get(quota_name.removeprefix("requests."))


def chain(*mutating_webhooks: Step) -> tuple[Step, ...]:
    """The steps in kube-apiserver's order, for one store."""
    return (require_service_account, resolve_priority, *mutating_webhooks, ask_webhooks, EnforceQuota())
