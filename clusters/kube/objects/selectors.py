"""Label selectors, taints and tolerations, and the rules by which they match."""

from collections.abc import Iterable

from towtank.clusters.kube.objects.meta import Labels, Value


class Requirement(Value, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            difference = int(value or "") - int(self.values[0])
        except ValueError:
            return False
        return difference > 0 if self.operator == "Gt" else difference < 0


class LabelSelector(Value, frozen=True):
    """`matchLabels` become `In` requirements. With none, it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Labels) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 - a generator would take longer than the matching
            if not requirement.matches(labels):
                return False
        return True


class NodeTerm(Value, frozen=True):
    expressions: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()
    # Only a preferred term has one.
    weight: int = 0

    def matches(self, name: str, labels: Labels) -> bool:
        """Unlike an empty selector, an empty term matches nothing."""
        return (
            bool(self.expressions or self.fields)
            and all(requirement.matches(labels) for requirement in self.expressions)
            and all(requirement.matches({"metadata.name": name}) for requirement in self.fields)
        )


class Taint(Value, frozen=True):
    key: str
    value: str = ""
    effect: str = ""


class Toleration(Value, frozen=True):
    key: str = ""
    # The operator is Exists, not Equal.
    any_value: bool = False
    value: str = ""
    effect: str = ""


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.any_value or toleration.value == taint.value)
        for toleration in tolerations
    )
