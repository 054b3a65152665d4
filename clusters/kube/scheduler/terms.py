"""Which pods a term of a pod affinity or anti-affinity is about."""

from collections.abc import Iterable

from towtank.clusters.kube.api.informer import Informer
from towtank.clusters.kube.objects import Namespace, Pod
from towtank.clusters.kube.objects.pod import PodTerm
from towtank.clusters.kube.process import Process


class TermMatcher:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._namespaces: Informer[Namespace] | None = None

    async def prepare(self, owners: Iterable[Pod]) -> None:
        """Start to watch namespaces if a term selects them by label. Few do, and a fleet has many schedulers."""
        if self._namespaces is None and any(
            term.namespace_selector is not None and term.namespace_selector.requirements
            for owner in owners
            for term in owner.spec.placement.affinity + owner.spec.placement.anti_affinity
        ):
            self._namespaces = self._process.informer(Namespace)
            await self._namespaces.synced()

    def matches(self, term: PodTerm, owner: Pod, other: Pod) -> bool:
        return term.selector is not None and self.covers(term, owner, other) and term.selector.matches(other.labels)

    def covers(self, term: PodTerm, owner: Pod, other: Pod) -> bool:
        """Whether the term looks into the other pod's namespace."""
        if other.namespace in term.namespaces:
            return True
        if term.namespace_selector is None:
            return not term.namespaces and other.namespace == owner.namespace
        namespace = self._namespaces and self._namespaces.get("", other.namespace)
        return term.namespace_selector.matches(namespace.labels if namespace else {})
