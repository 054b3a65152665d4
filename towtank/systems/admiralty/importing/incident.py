"""An incident, from dumps of a source and its targets.

A pod that was submitted through Admiralty appears several times: as a proxy pod in the source, as a candidate in each
target that is still trying to schedule it, and as a delegate where it got a node. Only the proxy pod is submitted
again. The others show what happened to it.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from towtank.analysis.checks import Finding
from towtank.analysis.pods import PodResult
from towtank.clusters.systems.admiralty.keys import PARENT_UID
from towtank.errors import InputError
from towtank.importing.inventory import ImportedPod, Target
from towtank.importing.shapes import Submission
from towtank.importing.system import Fleet


@dataclass(frozen=True, slots=True)
class Chaperon:
    proxy_uid: str
    created: float | None


@dataclass(frozen=True)
class VirtualNode:
    name: str
    target: Target


@dataclass(frozen=True)
class _PodHistory:
    proxy: ImportedPod
    submission: Submission
    # The candidates that got a node, each with its cluster's name.
    delegates: list[tuple[str, ImportedPod]]
    # When its chaperons and candidates were created.
    candidates_created: list[float | None]


class ProxyIncident:
    def __init__(self, fleet: Fleet) -> None:
        """The source counts among the clusters with candidates, since it may be its own target."""
        self._request, self._source, self._notes = fleet.request, fleet.source, fleet.notes
        self._targets_by_node = {node.name: node.target for node in fleet.source.all(VirtualNode)}
        since = fleet.request.since
        proxies = self._proxies(since)
        self.start = min(pod.created or 0.0 for pod in proxies) if since is None else since
        # By the UID of the proxy pod.
        delegates: dict[str, list[tuple[str, ImportedPod]]] = defaultdict(list)
        created: dict[str, list[float | None]] = defaultdict(list)
        times: list[float | None] = [self.start]
        for name, inventory in fleet.clusters.items():
            times.append(inventory.last_heartbeat)
            for chaperon in inventory.all(Chaperon):
                times.append(chaperon.created)
                created[chaperon.proxy_uid].append(chaperon.created)
            for pod in inventory.pods.values():
                times += [pod.created, pod.scheduled, pod.rejected, pod.started, pod.ended, pod.deleted]
                if pod.copy:
                    created[_proxy_uid(pod)].append(pod.created)
                    if pod.node:
                        delegates[_proxy_uid(pod)].append((name, pod))
                elif not pod.placeholder and pod.node and not pod.finished and (pod.created or 0) > self.start:
                    self._notes.warn(
                        "a pod that was created during the incident, but not through Admiralty, runs from the start",
                        pod.name,
                    )
        # A dump does not say when it was taken, only that it was no earlier than this.
        self.length = max(time for time in times if time is not None) - self.start
        self.submissions = [self._submission(proxy, [pod for _, pod in delegates[proxy.uid]]) for proxy in proxies]
        self._histories = [
            _PodHistory(proxy, submission, delegates[proxy.uid], created[proxy.uid])
            for proxy, submission in zip(proxies, self.submissions, strict=True)
        ]
        replayed = {proxy.uid for proxy in proxies}
        for inventory in fleet.clusters.values():
            pods = inventory.pods.items()
            inventory.pods = {key: pod for key, pod in pods if replayed.isdisjoint([pod.uid, _proxy_uid(pod)])}

    def rows(self, clusters: Mapping[str, str]) -> list[PodResult]:
        return [self._row(history, clusters) for history in self._histories]

    def findings(self) -> list[Finding]:
        """A double bind is the one failure that a dump proves."""
        findings = []
        for history in self._histories:
            spans = sorted((_bound_at(pod), pod.ended or float("inf"), cluster) for cluster, pod in history.delegates)
            for (_, ended, first), (bound, _, second) in pairwise(spans):
                if bound < ended and first != second:
                    name = history.submission.name
                    detail = f"{name} had delegates on real nodes in both {first} and {second}."
                    findings.append(Finding("double-bind", name, max(0.0, bound - self.start), detail, second))
                    break
        return sorted(findings, key=lambda finding: finding.at)

    def _proxies(self, since: float | None) -> list[ImportedPod]:
        proxies = []
        for pod in self._source.pods.values():
            if not pod.placeholder:
                continue
            if pod.created is None or not pod.uid:
                raise InputError(f"--incident: the pod {pod.name} has no uid or creationTimestamp; use a whole dump")
            if since is None or pod.created >= since:
                proxies.append(pod)
        if not proxies:
            when = "" if since is None else " that was created after --since"
            raise InputError(f"--incident: the source has no proxy pod{when}; dump its pods with --all-namespaces")
        return sorted(proxies, key=lambda pod: pod.created or 0.0)

    def _submission(self, proxy: ImportedPod, delegates: list[ImportedPod]) -> Submission:
        shape = proxy.shape
        # The delegate comes first, since the proxy pod's status is a copy that may lag behind.
        runs = [pod.ended - pod.started for pod in (*delegates, proxy) if pod.ended and pod.started]
        if not runs and shape.finishes and self._request.run_for is None:
            self._notes.warn(
                "a pod that had not finished has no run time, and keeps running; see import --run-for", proxy.name
            )
            shape = replace(shape, spec=shape.spec | {"restartPolicy": "Never"}, finishes=False)
        return Submission(
            proxy.name,
            shape,
            f"Pod {proxy.name}",
            at=(proxy.created or 0.0) - self.start,
            run_for=max(0.0, runs[0]) if runs else None,
            deleted_at=self._since_start(proxy.deleted, proxy),
            uid=proxy.uid,
        )

    def _row(self, history: _PodHistory, clusters: Mapping[str, str]) -> PodResult:
        proxy, entry = history.proxy, history.submission
        target = self._targets_by_node.get(proxy.node)
        # If the dump lacks the virtual node, its name still ends in the name of its Target.
        endings = sorted((name for name in clusters if proxy.node.endswith(f"-{name}")), key=len)
        cluster = clusters.get(target.name, target.name) if target else clusters[endings[-1]] if endings else ""
        if proxy.node and not cluster and history.delegates:
            cluster = history.delegates[0][0]
        chosen = next((pod for name, pod in history.delegates if name == cluster), None)
        scheduled = (proxy.scheduled or _bound_at(chosen or proxy)) if proxy.node else None
        tried = min(filter(None, [*history.candidates_created, proxy.rejected, scheduled]), default=None)
        first_bind = min((_bound_at(pod) for _, pod in history.delegates), default=None)
        return PodResult(
            entry.name,
            entry.at,
            first_attempt=self._since_start(tried, proxy),
            attempts=int(tried is not None),
            scheduled=self._since_start(scheduled, proxy),
            cluster=cluster,
            node=chosen.node if chosen else "",
            first_bind=self._since_start(first_bind, proxy),
            binds=len(history.delegates),
            running=self._since_start(proxy.started, proxy),
            deleted=entry.deleted_at,
            message=proxy.message,
            finished=self._since_start(proxy.ended, proxy),
            source=self._request.source_name,
            namespace=entry.shape.namespace,
            group=entry.name,
        )

    def _since_start(self, time: float | None, proxy: ImportedPod) -> float | None:
        """Clusters' clocks differ, but nothing happened to a pod before it was created."""
        return None if time is None else max(time, proxy.created or 0.0) - self.start


def _bound_at(pod: ImportedPod) -> float:
    return pod.scheduled or pod.started or pod.created or 0.0


def _proxy_uid(pod: ImportedPod) -> str:
    return pod.shape.labels.get(PARENT_UID, "")
