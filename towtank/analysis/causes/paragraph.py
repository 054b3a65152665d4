"""Words one cause, however many details it has: what happened, who held what, and what to do about it."""

from collections.abc import Iterable, Mapping, Sequence

from towtank.analysis.causes.kinds import Cause, Causes, Fact, Holder, remedy, untried
from towtank.analysis.wording import listed
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.terminal import some

# The largest detail is always told. So many are told at most, if each has this share of the cause.
_TOLD, _WORTH_TELLING = 3, 0.1
_NAMED_HOLDERS = 4


class Paragraph:
    def __init__(self, causes: Causes, lengths: Mapping[Cause, int]) -> None:
        """`lengths` gives the ticks of causes that have one heading."""
        self._causes = causes
        self.parts = dict(sorted(lengths.items(), key=lambda part: -part[1]))
        self.length = sum(lengths.values())
        largest, *others = self.parts
        self._told = [largest, *(each for each in others[: _TOLD - 1] if lengths[each] >= _WORTH_TELLING * self.length)]
        self.kind = causes.kind_of(largest)
        self.heading = {"cause": largest.kind, "detail": largest.detail, "title": self.kind.title}

    def describe(self, targets: str) -> str:
        told = [cause for cause in self._told if cause.detail]
        untold = self.length - sum(self.parts[cause] for cause in told)
        if len(told) < 2 and (not told or untold < _WORTH_TELLING * self.length):
            return self.kind.describe(told[0].detail if told else "", targets)
        shares = [f"{self.parts[cause] / self.length:.0%}" for cause in told]
        details = [f"{share}: {cause.detail}" for share, cause in zip(shares, told, strict=True)]
        details = _as_one([cause.detail for cause in told], [f" ({share})" for share in shares], "or") or details
        more = sum(bool(cause.detail) for cause in self.parts) - len(told)
        return self.kind.describe("; ".join([*details, f"and {more:,} more"] if more else details), targets)

    def name_holders(self, holders: Iterable[Holder]) -> str:
        """One that held room in several clusters is named once. So is whatever all of them share."""
        first: dict[str, Holder] = {}
        for holder in holders:
            first.setdefault(holder.name, holder)
        if not first:
            return ""
        places = list(dict.fromkeys(each.cluster for each in first.values()))
        abouts = list(dict.fromkeys(map(_about, first.values())))
        names = [
            name + f" in {each.cluster}" * (len(places) > 1) + _aside(_about(each) * (len(abouts) > 1))
            for name, each in first.items()
        ]
        shared = f" in {places[0]}" * (len(places) == 1)
        if len(abouts) == 1 and abouts[0]:
            shared += _aside("each " * (len(names) > 1) + abouts[0])
        return f"{self.kind.held} {listed(names, most=_NAMED_HOLDERS)}{shared}"

    def facts(self) -> list[Fact]:
        """Those of the largest detail come first."""
        facts = (fact for cause in self.parts for fact in self._causes.facts_of(cause))
        return list({tuple(fact.items()): fact for fact in facts}.values())

    def switches(self, on: Sequence[str]) -> list[str]:
        return untried(self.kind.switches, on)

    def remedy(self, on: Sequence[str], targets: str = "") -> str:
        """Without `targets`, each detail's advice names the clusters of its own facts."""
        advice = (self._causes.kind_of(cause).advise(targets or self._clusters_of(cause)) for cause in self._told)
        steps = list(dict.fromkeys(filter(None, advice)))
        steps = [step for step in steps if not any(_includes(other, step) for other in steps)]
        steps = _as_one(steps, [""] * len(steps), "and") or steps
        return remedy(self.switches(on), "; ".join(steps), self.kind.settings)

    def _clusters_of(self, cause: Cause) -> str:
        return some(list(dict.fromkeys(fact["cluster"] for fact in self._causes.facts_of(cause) if "cluster" in fact)))


def _includes(advice: str, step: str) -> bool:
    return advice.startswith(f"{step},") or advice.endswith((f", or {step}", f", and {step}"))


def _as_one(texts: Sequence[str], asides: Sequence[str], conjunction: str) -> list[str]:
    """Several texts that differ in only one word, such as a queue's name, become one. For others it is empty."""
    split = [text.split(" ") for text in texts]
    if len(split) < 2 or len({len(words) for words in split}) > 1:
        return []
    words, differing = split[0], [at for at, column in enumerate(zip(*split, strict=True)) if len(set(column)) > 1]
    if len(differing) != 1 or len(words) == 1:
        return []
    [at] = differing
    *first, last = (each[at].rstrip(",") + aside for each, aside in zip(split, asides, strict=True))
    words[at] = f"{', '.join(first)} {conjunction} {last}" + "," * words[at].endswith(",")
    if conjunction == "and" and at > 1 and words[at - 2] == "the" and words[at - 1][-1] != "s":
        words[at - 1] += "s"
    return [" ".join(words)]


def _about(holder: Holder) -> str:
    amount = f"{format_amount(holder.resource, holder.amount)} {holder.resource}" if holder.amount else ""
    return ", ".join(filter(None, (" of ".join(filter(None, (amount, holder.queue))), holder.note)))


def _aside(text: str) -> str:
    return f" ({text})" if text else ""
