"""The parts of a PodSpec that say where a pod may go, with Kubernetes' names. First they are read, then shown."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from towtank.clusters.kube.objects import pod as pods
from towtank.clusters.kube.objects import selectors
from towtank.manifests.fields import FieldError, Json, Section, present
from towtank.manifests.names import LabelKey, Labels, LabelValue, Text, by_rule, follow, label_key, label_value

Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
Weight = Annotated[int, Field(ge=1, le=100)]


class Taint(Section):
    harmless = frozenset({"timeAdded"})

    key: Annotated[str, by_rule(partial(label_key, what="taint key"))]
    value: Annotated[Text, by_rule(partial(label_value, what="taint value"))] = ""
    effect: Effect

    def build(self) -> selectors.Taint:
        return selectors.Taint(self.key, self.value, self.effect)


class Toleration(Section):
    harmless = frozenset({"tolerationSeconds"})

    key: Annotated[str, by_rule(label_key, may_be_empty=True)] = ""
    operator: Literal["Equal", "Exists"] = "Equal"
    value: LabelValue = ""
    effect: Effect | Literal[""] = ""

    def build(self) -> selectors.Toleration:
        return selectors.Toleration(self.key, self.operator == "Exists", self.value, self.effect)


class Requirement(Section):
    key: LabelKey
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: list[Text] = []

    @model_validator(mode="after")
    def _check_values(self, info: ValidationInfo) -> Self:
        if self.operator in ("Gt", "Lt") and len(self.values) != 1:
            raise FieldError(["values"], f"{self.operator} takes exactly one value")
        if self.operator in ("In", "NotIn") and not self.values:
            raise FieldError(["values"], f"{self.operator} needs at least one value")
        # A node's name may be longer than a label's value.
        if self.operator in ("In", "NotIn") and self.key != "metadata.name":
            for index, value in enumerate(self.values):
                try:
                    follow(label_value, value, (info.context or {}).get("invalid"))
                except ValueError as error:
                    raise FieldError(["values", index], str(error)) from None
        return self


def _requirements(written: list[Requirement]) -> tuple[selectors.Requirement, ...]:
    return tuple(selectors.Requirement(each.key, each.operator, tuple(each.values)) for each in written)


class LabelSelector(Section):
    match_labels: Labels = {}
    match_expressions: list[Requirement] = []

    def build(self) -> selectors.LabelSelector:
        exact = tuple(selectors.Requirement(key, "In", (value,)) for key, value in self.match_labels.items())
        return selectors.LabelSelector(exact + _requirements(self.match_expressions))


class NodeSelectorTerm(Section):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []

    def build(self, weight: int = 0) -> selectors.NodeTerm:
        return selectors.NodeTerm(_requirements(self.match_expressions), _requirements(self.match_fields), weight)


class NodeSelector(Section):
    node_selector_terms: list[NodeSelectorTerm] = Field(min_length=1)


class PreferredNodeTerm(Section):
    weight: Weight
    preference: NodeSelectorTerm


class NodeAffinity(Section):
    required: NodeSelector | None = Field(default=None, alias="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: list[PreferredNodeTerm] = Field(default=[], alias="preferredDuringSchedulingIgnoredDuringExecution")


class PodAffinityTerm(Section):
    # Behind a feature gate that is off in 1.30.
    unmodelled = frozenset({"matchLabelKeys", "mismatchLabelKeys"})

    topology_key: LabelKey
    label_selector: LabelSelector | None = None
    namespaces: list[str] = []
    namespace_selector: LabelSelector | None = None

    def build(self, weight: int = 0) -> pods.PodTerm:
        return pods.PodTerm(
            self.topology_key,
            self.label_selector.build() if self.label_selector else None,
            tuple(self.namespaces),
            self.namespace_selector.build() if self.namespace_selector else None,
            weight,
        )


class WeightedPodTerm(Section):
    weight: Weight
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Section):
    required: list[PodAffinityTerm] = Field(default=[], alias="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: list[WeightedPodTerm] = Field(default=[], alias="preferredDuringSchedulingIgnoredDuringExecution")

    def build(self) -> tuple[pods.PodTerm, ...]:
        preferred = (each.pod_affinity_term.build(each.weight) for each in self.preferred)
        return (*(term.build() for term in self.required), *preferred)


class Affinity(Section):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class TopologySpreadConstraint(Section):
    max_skew: int = Field(ge=1, lt=2**31)
    topology_key: LabelKey
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    min_domains: int | None = Field(default=None, ge=1, lt=2**31)
    match_label_keys: list[str] = []
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"

    def build(self) -> pods.SpreadConstraint:
        return pods.SpreadConstraint(
            self.topology_key,
            self.max_skew,
            required=self.when_unsatisfiable == "DoNotSchedule",
            selector=self.label_selector.build() if self.label_selector else None,
            min_domains=self.min_domains or 0,
            match_label_keys=tuple(self.match_label_keys),
            ignore_node_affinity=self.node_affinity_policy == "Ignore",
            honor_taints=self.node_taints_policy == "Honor",
        )


class Placement(Section):
    node_selector: Labels = {}
    affinity: Affinity | None = None
    tolerations: list[Toleration] = []
    topology_spread_constraints: list[TopologySpreadConstraint] = []

    def placement(self) -> pods.Placement:
        affinity = self.affinity or Affinity()
        nodes = affinity.node_affinity
        required = nodes.required.node_selector_terms if nodes and nodes.required else []
        return pods.Placement(
            self.node_selector,
            tuple(term.build() for term in required),
            tuple(each.preference.build(each.weight) for each in (nodes.preferred if nodes else [])),
            affinity.pod_affinity.build() if affinity.pod_affinity else (),
            affinity.pod_anti_affinity.build() if affinity.pod_anti_affinity else (),
            tuple(constraint.build() for constraint in self.topology_spread_constraints),
            tuple(toleration.build() for toleration in self.tolerations),
        )


def show_placement(placement: pods.Placement) -> Json:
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
        tolerations=show_tolerations(placement.tolerations),
        topologySpreadConstraints=[_spread(each) for each in placement.spread],
    )


def _affinity(required: object, preferred: list[Json]) -> Json:
    return present(
        requiredDuringSchedulingIgnoredDuringExecution=required,
        preferredDuringSchedulingIgnoredDuringExecution=preferred,
    )


def _show_requirements(requirements: Sequence[selectors.Requirement]) -> list[Json]:
    return [{"key": each.key, "operator": each.operator} | present(values=list(each.values)) for each in requirements]


def _node_term(term: selectors.NodeTerm) -> Json:
    return present(matchExpressions=_show_requirements(term.expressions), matchFields=_show_requirements(term.fields))


def show_selectors(**named: selectors.LabelSelector | None) -> Json:
    """An empty selector matches everything, and an absent one nothing."""
    return {
        key: present(matchExpressions=_show_requirements(selector.requirements))
        for key, selector in named.items()
        if selector is not None
    }


def _pod_affinity(terms: Sequence[pods.PodTerm]) -> Json:
    return _affinity(
        [_pod_term(term) for term in terms if not term.weight],
        [{"weight": term.weight, "podAffinityTerm": _pod_term(term)} for term in terms if term.weight],
    )


def _pod_term(term: pods.PodTerm) -> Json:
    return {
        "topologyKey": term.topology_key,
        **show_selectors(labelSelector=term.selector, namespaceSelector=term.namespace_selector),
        **present(namespaces=list(term.namespaces)),
    }


def show_taints(taints: Iterable[selectors.Taint]) -> list[Json]:
    return [present(key=taint.key, value=taint.value, effect=taint.effect) for taint in taints]


def show_tolerations(tolerations: Iterable[selectors.Toleration]) -> list[Json]:
    return [
        present(key=each.key, operator="Exists" if each.any_value else "Equal", value=each.value, effect=each.effect)
        for each in tolerations
    ]


def _spread(constraint: pods.SpreadConstraint) -> Json:
    return show_selectors(labelSelector=constraint.selector) | present(
        topologyKey=constraint.topology_key,
        maxSkew=constraint.max_skew,
        whenUnsatisfiable="DoNotSchedule" if constraint.required else "ScheduleAnyway",
        minDomains=constraint.min_domains,
        matchLabelKeys=list(constraint.match_label_keys),
        nodeAffinityPolicy=constraint.ignore_node_affinity and "Ignore",
        nodeTaintsPolicy=constraint.honor_taints and "Honor",
    )
