"""What one scheduling attempt came to, on either side."""

from dataclasses import dataclass, field


@dataclass
class Attempt:
    pod: str
    node: str = ""
    message: str = ""
    victims: set[str] = field(default_factory=set)
    # By node and plugin, weighted.
    scores: dict[str, dict[str, int]] = field(default_factory=dict)

    def best_nodes(self) -> set[str]:
        """All that the choice could have fallen on."""
        totals = {node: sum(scores.values()) for node, scores in self.scores.items()}
        highest = max(totals.values(), default=0)
        return {node for node, total in totals.items() if total == highest} or {self.node}


def differences(real: Attempt, model: Attempt) -> list[str]:
    """Which of several best nodes was taken is no difference."""
    pairs: list[tuple[str, object, object]] = [
        ("message", real.message, model.message),
        ("victims", sorted(real.victims), sorted(model.victims)),
        *(
            (f"scores of {node}", real.scores.get(node), model.scores.get(node))
            for node in sorted(real.scores | model.scores)
        ),
    ]
    if not {real.node, model.node} <= real.best_nodes() & model.best_nodes():
        pairs.insert(0, ("node", real.node, model.node))
    return [f"{what}: real {theirs!r}, model {ours!r}" for what, theirs, ours in pairs if theirs != ours]
