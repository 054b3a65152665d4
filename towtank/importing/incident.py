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
from towtank.errors import InputError
from towtank.importing.inventory import Inventory
from towtank.importing.pods import ImportedPod
from towtank.importing.submissions import Submission


@dataclass(frozen=True)
class _PodHistory:
    proxy: ImportedPod
    submission: Submission
    # The candidates that got a node, each with its cluster's name.
    delegates: list[tuple[str, ImportedPod]]
    # When its chaperons and candidates were created.
    candidates_created: list[float]


class Incident:
    def __init__(
        self, source: Inventory, clusters: Mapping[str, Inventory], since: float | None, run_for: float | None
    ) -> None:
        """`clusters` includes the source, which may be its own target. `run_for` is for pods that had not finished."""
        self._source, self._notes, self._run_for = source, source.notes, run_for
        proxies = self._proxies(since)
        self.start = min(pod.created or 0.0 for pod in proxies) if since is None else since
        candidates: dict[str, list[tuple[str, ImportedPod]]] = defaultdict(list)
        times = [self.start]
        for name, inventory in clusters.items():
            times += [
                *inventory.chaperons.values(),
                *(node.last_heartbeat for node in inventory.nodes.values() if node.last_heartbeat),
            ]
            for pod in inventory.pods.values():
                times += pod.times
                if pod.role == "candidate":
                    candidates[pod.proxy_uid].append((name, pod))
                elif pod.role == "plain" and pod.node and not pod.finished and (pod.created or 0) > self.start:
                    self._notes.warn(
                        "a pod that was created during the incident, but not through Admiralty, runs from the start",
                        pod.name,
                    )
        # A dump does not say when it was taken, only that it was no earlier than this.
        self.length = max(times) - self.start
        self._histories = []
        for proxy in proxies:
            own = candidates[proxy.uid]
            candidates_created = [inventory.chaperons.get(proxy.uid) for inventory in clusters.values()] + [
                pod.created for _, pod in own
            ]
            delegates = [(cluster, pod) for cluster, pod in own if pod.node]
            submission = self._submission(proxy, [pod for _, pod in delegates])
            self._histories.append(
                _PodHistory(proxy, submission, delegates, [time for time in candidates_created if time is not None])
            )

    @property
    def submissions(self) -> list[Submission]:
        return [history.submission for history in self._histories]

    @property
    def replayed(self) -> set[str]:
        return {history.proxy.uid for history in self._histories}

    def rows(self, source: str, clusters: Mapping[str, str]) -> list[PodResult]:
        """`clusters` maps Target names to cluster names. Call it once submissions have their final names."""
        return [self._row(history, source, clusters) for history in self._histories]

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
            if pod.role != "proxy":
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
        if not runs and shape.finishes and self._run_for is None:
            self._notes.warn(
                "a pod that had not finished has no run time, and keeps running; see --run-for", proxy.name
            )
            shape = replace(shape, spec=shape.spec | {"restartPolicy": "Never"}, finishes=False)
        return Submission(
            proxy.name,
            shape,
            f"Pod {proxy.name}",
            at=(proxy.created or 0.0) - self.start,
            run_for=max(0.0, runs[0]) if runs else None,
            deleted_at=self._since_start(proxy.deleted, proxy),
        )

    def _row(self, history: _PodHistory, source: str, clusters: Mapping[str, str]) -> PodResult:
        proxy, entry = history.proxy, history.submission
        target = self._source.virtual_nodes.get(proxy.node)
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
            source=source,
            namespace=entry.shape.namespace,
            group=entry.name,
        )

    def _since_start(self, time: float | None, proxy: ImportedPod) -> float | None:
        """Clusters' clocks differ, but nothing happened to a pod before it was created."""
        return None if time is None else max(time, proxy.created or 0.0) - self.start


def _bound_at(pod: ImportedPod) -> float:
    return pod.scheduled or pod.started or pod.created or 0.0
