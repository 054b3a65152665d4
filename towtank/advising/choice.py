"""Which of several measured changes an operator should prefer, and which of them can be made together."""

from collections.abc import Iterable, Sequence

from towtank.advising.change import Change
from towtank.advising.outcome import Outcome

# A set that adds fewer nodes wins if it has all but this share of the gain, and one that adds none, all but that.
_NOT_WORTH_MORE_NODES, _NOT_WORTH_ANY_NODE = 0.05, 1 / 3
# At the same cost, a smaller set wins if it loses at most this share of the gain, or of the wait that is left.
_NOT_WORTH_ANOTHER_CHANGE = 0.02


def preferred(outcomes: Sequence[Outcome]) -> Outcome:
    """Of those that leave least undone and gain about the most, the cheapest."""
    top = max(outcomes, key=lambda each: (each.rescued, each.gain.mean))

    def is_alike(other: Outcome) -> bool:
        saves_all = any(top.added) and not any(_price(other))
        loss = (_NOT_WORTH_ANY_NODE if saves_all else _NOT_WORTH_MORE_NODES) * abs(top.gain.mean)
        return other.rescued == top.rescued and other.gain.mean >= top.gain.mean - loss

    alike = list(filter(is_alike, outcomes))
    price = min(map(_price, alike))
    cheapest = [each for each in alike if _price(each) == price]
    first = max(cheapest, key=lambda each: each.gain.mean)
    least = first.gain.mean - _NOT_WORTH_ANOTHER_CHANGE * max(first.gain.mean, first.whole.mean_wait[1])
    return min(
        (each for each in cheapest if each.gain.mean >= least),
        key=lambda each: (len(each.changes), sum(len(change.edits) for change in each.changes), -each.gain.mean),
    )


def safest(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Those that put no team at risk, or all if each does."""
    every = list(outcomes)
    return [each for each in every if not each.risk] or every


def _price(outcome: Outcome) -> tuple[float, ...]:
    """A cluster that is given up, or a higher maximum, may cost nothing here and yet much under other work."""
    abandoning = sum(any(edit.abandons for edit in change.edits) for change in outcome.changes)
    return *outcome.added, abandoning, outcome.allowance


def ranked(outcomes: Iterable[Outcome]) -> list[Outcome]:
    left, order = list(outcomes), []
    while left:
        order.append(preferred(left))
        left = [each for each in left if each is not order[-1]]
    return order


def compatible(outcomes: Iterable[Outcome]) -> tuple[Change, ...]:
    """Of two changes that would undo or overwrite each other, the earlier is kept."""
    kept: list[Change] = []
    for change in (change for outcome in outcomes for change in outcome.changes):
        if not any(map(change.clashes_with, kept)):
            kept.append(change)
    return tuple(kept)
