"""Warns when Admiralty's prefix on a delegate's labels voids something that relies on those labels."""

from collections.abc import Iterator

from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Labels, Pod
from towtank.clusters.kube.objects.selectors import LabelSelector
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.kueue.keys import QUEUE_NAME

# Each sort of pod is compared with every other, so only this many are looked at.
_MOST_SORTS = 200


class LabelPrefix:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        # By group and labels: a pod as it was submitted, and as its delegate.
        self._sorts: dict[tuple[str, frozenset[tuple[str, str]]], tuple[Pod, Pod]] = {}

    def on_submitted(self, record: log.Submitted) -> None:
        key = (record.group or record.pod, frozenset(record.template.labels.items()))
        if key not in self._sorts and len(self._sorts) < _MOST_SORTS and (system := self._replay.system_of(record.pod)):
            pod = record.template.named(record.pod)
            self._sorts[key] = (pod, system.in_target(pod))

    def warnings(self) -> list[str]:
        found = (f"{group}: {text}" for (group, _), sort in self._sorts.items() for text in self._about(*sort))
        return list(dict.fromkeys(found))

    def _about(self, pod: Pod, delegate: Pod) -> Iterator[str]:
        if QUEUE_NAME in pod.labels and QUEUE_NAME not in delegate.labels:
            yield (
                f"Admiralty's label prefix hides the queue label {QUEUE_NAME} from Kueue, so these pods run without "
                f"quota; annotate them with {keys.NO_PREFIX_LABELS}: ^kueue"
            )
        placement = delegate.spec.placement
        selectors = {
            "anti-affinity": [term.selector for term in placement.anti_affinity],
            "pod affinity": [term.selector for term in placement.affinity],
            "topology spread": [constraint.selector for constraint in placement.spread],
        }
        for rule, each in selectors.items():
            if hidden := sorted({key for selector in each if selector for key in self._hidden_keys(selector)}):
                regexp = "|".join(key.replace(".", r"\.") for key in hidden)
                yield (
                    f"Admiralty's label prefix voids their {rule}, whose selector does not match the delegates' "
                    f"labels; annotate the pods that it selects with {keys.NO_PREFIX_LABELS}: ^({regexp})="
                )

    def _hidden_keys(self, selector: LabelSelector) -> Iterator[str]:
        for pod, delegate in self._sorts.values():
            if selector.matches(pod.labels) and not selector.matches(delegate.labels):
                yield from (each.key for each in selector.requirements if _lost(each.key, pod.labels, delegate.labels))


def _lost(key: str, before: Labels, after: Labels) -> bool:
    return key in before and key not in after
