"""Writes a pod's placement as Kubernetes does. `towtank.scenario.placement` reads it."""

from collections.abc import Sequence

from towtank.clusters.kube.objects import Placement, Toleration
from towtank.clusters.kube.objects.pod import PodTerm, SpreadConstraint
from towtank.clusters.kube.objects.selectors import LabelSelector, NodeTerm, Requirement
from towtank.kubeapi.resource import present
from towtank.kubeapi.status import Json


def show_placement(placement: Placement) -> Json:
    required = [_node_term(term) for term in placement.required_nodes]
    nodes = _affinity(
        present(nodeSelectorTerms=required),
        [{"weight": term.weight, "preference": _node_term(term)} for term in placement.preferred_nodes],
    )
    return present(
        nodeSelector=dict(placement.node_selector),
        affinity=present(
            nodeAffinity=nodes,
            podAffinity=_pod_affinity(placement.affinity),
            podAntiAffinity=_pod_affinity(placement.anti_affinity),
        ),
        tolerations=[_toleration(each) for each in placement.tolerations],
        topologySpreadConstraints=[_spread(each) for each in placement.spread],
    )


def _affinity(required: object, preferred: list[Json]) -> Json:
    return present(
        requiredDuringSchedulingIgnoredDuringExecution=required,
        preferredDuringSchedulingIgnoredDuringExecution=preferred,
    )


def _requirements(requirements: Sequence[Requirement]) -> list[Json]:
    return [{"key": each.key, "operator": each.operator} | present(values=list(each.values)) for each in requirements]


def _node_term(term: NodeTerm) -> Json:
    return present(matchExpressions=_requirements(term.expressions), matchFields=_requirements(term.fields))


def _selectors(**selectors: LabelSelector | None) -> Json:
    """An empty selector matches everything, and an absent one nothing."""
    return {
        key: present(matchExpressions=_requirements(selector.requirements))
        for key, selector in selectors.items()
        if selector is not None
    }


def _pod_affinity(terms: Sequence[PodTerm]) -> Json:
    return _affinity(
        [_pod_term(term) for term in terms if not term.weight],
        [{"weight": term.weight, "podAffinityTerm": _pod_term(term)} for term in terms if term.weight],
    )


def _pod_term(term: PodTerm) -> Json:
    return {
        "topologyKey": term.topology_key,
        **_selectors(labelSelector=term.selector, namespaceSelector=term.namespace_selector),
        **present(namespaces=list(term.namespaces)),
    }


def _toleration(toleration: Toleration) -> Json:
    operator = "Exists" if toleration.any_value else "Equal"
    return present(key=toleration.key, operator=operator, value=toleration.value, effect=toleration.effect)


def _spread(constraint: SpreadConstraint) -> Json:
    return _selectors(labelSelector=constraint.selector) | present(
        topologyKey=constraint.topology_key,
        maxSkew=constraint.max_skew,
        whenUnsatisfiable="DoNotSchedule" if constraint.required else "ScheduleAnyway",
        minDomains=constraint.min_domains,
        matchLabelKeys=list(constraint.match_label_keys),
        nodeAffinityPolicy=constraint.ignore_node_affinity and "Ignore",
        nodeTaintsPolicy=constraint.honor_taints and "Honor",
    )
