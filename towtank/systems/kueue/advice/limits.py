"""Changes to what the queues of a cohort may borrow and lend."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from towtank.advising.change import Change
from towtank.advising.edits import Edit
from towtank.analysis.wording import listed
from towtank.clusters.kube.objects import Resources
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.systems.kueue.advice.accounts import BORROWING, LENDING, rounded_up, set_amounts
from towtank.systems.kueue.advice.namespaces import raising
from towtank.systems.kueue.advice.queues import Blamed, Queue, Queues, under
from towtank.systems.kueue.advice.steps import Gains, Lack, doubling, filling, gains_of, lacks_of, nominal, plus
from towtank.terminal import some

_FIELDS = {BORROWING: "borrowing_limit", LENDING: "lending_limit"}


class _Size(NamedTuple):
    step: Callable[[Queues, Lack, int], int]
    # These are added to the change's name and title.
    suffix: str = ""
    words: str = ""
    # A lender keeps what its own work uses at its peak.
    keeps_peak: bool = False


_SIZES = (_Size(doubling), _Size(filling, "-all", " as far as the work and the nodes go", keeps_peak=True))


def limit_changes(queues: Queues) -> Iterator[Change]:
    for kind, key, widen in (("borrowing-limit", "owner", _borrow_more), ("lending-limit", "queue", _lend_more)):
        for blamed in queues.blamed([kind], under(key)):
            small, large = (widen(queues, blamed, size) for size in _SIZES)
            yield small
            if [each.recipe() for each in large.edits] != [each.recipe() for each in small.edits]:
                yield large
    for blamed in queues.blamed(["lent-out"], under("queue")):
        yield _lend_less(queues, blamed)


def _flavors(queues: Queues, queue: Queue, kind: str, name: str) -> Sequence[Flavor]:
    """Those of a ClusterQueue or a Cohort in the same cluster as `queue`."""
    if kind == "Cohort":
        cohort = queues.cohorts_of(queue.entry).get(name)
        return cohort.flavors if cohort else ()
    other = queues.of(queue.entry).get(name)
    return other.spec.all_flavors if other else ()


def _borrow_more(queues: Queues, blamed: Blamed, size: _Size) -> Change:
    kind = blamed.facts[0]["owner_kind"]
    blamed = blamed._replace(facts=[fact for fact in blamed.facts if fact["owner_kind"] == kind])

    def owner(queue: Queue) -> str:
        return blamed.name if kind == "Cohort" else queue.name

    def bound(queue: Queue, flavor: Flavor) -> Resources:
        """A cohort's limit is shared with other queues, so this queue is sure only of its own quota."""
        limits = (each for each in _flavors(queues, queue, kind, owner(queue)) if each.name == flavor.name)
        return {
            name: flavor.quota.get(name, 0) + limit * (kind != "Cohort")
            for each in limits
            for name, limit in each.borrowing_limit.items()
        }

    # These limits bind too, so it is no use to raise the first alone.
    others = dict.fromkeys(_lenders(blamed), LENDING)
    others |= {("Cohort", name): BORROWING for fact in blamed.facts for name in under("limited_cohorts")(fact)}
    lacks = lacks_of(queues, blamed)
    steps = [(each, size.step(queues, each, bound(each.queue, each.flavor).get(each.resource, 0))) for each in lacks]
    edits, gains = [], gains_of(queues, steps, bound)
    for queue, gain in _largest_in_each_entry(gains).items():
        least = plus(_flavors(queues, queue, kind, owner(queue)), _FIELDS[BORROWING], gain)
        for holder, field in ({(kind, owner(queue)): BORROWING} | others).items():
            edits.append(_widened(queues, queue, holder, field, gain, size, least))
    together = (
        ", with " + listed([f"the {field} of {name}" for (_, name), field in others.items()]) + "," if others else ""
    )
    title = f"Raise the borrowingLimit of the {kind} {blamed.name}{size.words}{together}"
    return raising(queues, blamed.change(f"borrow{size.suffix}", title, edits), gains)


def _widened(
    queues: Queues,
    queue: Queue,
    holder: tuple[str, str],
    field: str,
    gain: Mapping[str, Resources],
    size: _Size,
    least: Mapping[str, Resources] = {},
) -> Edit | None:
    """`holder` is the kind and the name of what has the limit, in the same cluster as `queue`.

    A limit that was lower than the first one would go on binding, so it rises to `least`, that one's new value.
    """
    flavors = _flavors(queues, queue, *holder)
    limits = plus(flavors, _FIELDS[field], gain)
    for name, amounts in limits.items():
        amounts |= {key: max(amount, least.get(name, {}).get(key, 0)) for key, amount in amounts.items()}
    lender = queues.of(queue.entry).get(holder[1]) if (holder[0], field) == ("ClusterQueue", LENDING) else None
    if lender and size.keeps_peak:
        for flavor in flavors:
            for name, limit in limits.get(flavor.name, {}).items():
                unused = flavor.quota[name] - queues.peak(lender, name)
                # A lender whose peak takes all of its quota may yet leave it idle for most of the time.
                if unused > flavor.lending_limit[name]:
                    limits[flavor.name][name] = min(limit, rounded_up(name, unused))
    return set_amounts(queue.entry, *holder, field, limits)


def _largest_in_each_entry(gains: Gains) -> Gains:
    """Several queues may be held back by the one limit."""
    first: dict[str, Queue] = {}
    merged: Gains = defaultdict(lambda: defaultdict(dict))
    for queue, gain in gains.items():
        for flavor, amounts in gain.items():
            known = merged[first.setdefault(queue.entry.name, queue)][flavor]
            known |= {name: max(amount, known.get(name, 0)) for name, amount in amounts.items()}
    return merged


def _lenders(blamed: Blamed) -> list[tuple[str, str]]:
    """The kind and the name of each that has a lending limit in the way."""
    keys = (("ClusterQueue", "lenders"), ("Cohort", "lender_cohorts"))
    return list(dict.fromkeys((kind, name) for fact in blamed.facts for kind, key in keys for name in under(key)(fact)))


def _lend_more(queues: Queues, blamed: Blamed, size: _Size) -> Change:
    steps = [(lack, size.step(queues, lack, lack.flavor.quota[lack.resource])) for lack in lacks_of(queues, blamed)]
    lenders, gains = _lenders(blamed), gains_of(queues, steps, nominal)
    edits = [
        _widened(queues, queue, lender, LENDING, gain, size)
        for queue, gain in _largest_in_each_entry(gains).items()
        for lender in lenders
    ]
    title = f"Raise the lendingLimit of {some([name for _, name in lenders])}{size.words}, for the queue {blamed.name},"
    return raising(queues, blamed.change(f"lend-to{size.suffix}", title, edits), gains)


def _lend_less(queues: Queues, blamed: Blamed) -> Change:
    """This keeps the quota at hand, and unlike reclaiming it preempts nobody."""
    names, edits = {fact["flavor"] for fact in blamed.facts}, []
    for queue in queues.with_twins(queues.named(blamed.facts)):
        limits = {
            flavor.name: {
                resource: limit
                for resource, quota in flavor.quota.items()
                if (limit := max(0, quota - queues.peak(queue, resource))) < flavor.lending_limit.get(resource, quota)
            }
            for flavor in queue.spec.all_flavors
            if flavor.name in names and queue.cohorts
        }
        edits.append(set_amounts(queue.entry, "ClusterQueue", queue.name, LENDING, limits))
    title = f"Let the queue {blamed.name} keep the quota that its work uses at its peak, and lend only the rest,"
    return blamed.change("lend-less", title, edits, "Quota that it keeps stands idle whenever it has no work.")
