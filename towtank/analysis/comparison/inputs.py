"""What differed between the inputs of two runs."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from towtank.analysis.comparison.sides import Side

# These fields of a scenario do not affect its results.
_IGNORED = ("name", "description", "remedy", "search", "assumptions", "ignored", "incomplete")
_LONGEST_VALUE = 200


class Difference(NamedTuple):
    path: str
    # Empty where it is not set.
    a: str
    b: str


def differences(a: Side, b: Side) -> list[Difference]:
    # An imported incident may have no scenario file. Then only the summaries are compared.
    whole = a.scenario_data is not None and b.scenario_data is not None
    in_a, in_b = (side.summary.get("with", []) for side in (a, b))
    switches = [
        Difference(f"with {name}", *("on" if name in on else "off" for on in (in_a, in_b)))
        for name in dict.fromkeys(in_a + in_b)
        if (name in in_a) != (name in in_b)
    ]
    return [*switches, *_diff("", _input(a, whole=whole), _input(b, whole=whole))]


def _input(side: Side, *, whole: bool) -> dict[str, Any]:
    data = (side.scenario_data or {}) if whole else {}
    written = {key: value for key, value in data.items() if key not in (*_IGNORED, "with") and value not in ([], {})}
    facts = {"engine": side.summary["engine"], "number of targets": side.summary.get("targets")}
    # Over several seeds, the seeds are the method and not an input.
    return {**facts, "settings": {}, **written, "seed": side.seeds[0] if len(side.runs) == 1 else None}


def _diff(path: str, a: Any, b: Any) -> Iterator[Difference]:
    if a == b:
        return
    if isinstance(a, list) and isinstance(b, list) and all(isinstance(item, dict) for item in a + b):
        yield from _diff_lists(path, a, b)
    elif isinstance(a, dict) and isinstance(b, dict):
        for key in {**a, **b}:
            yield from _diff(f"{path}.{key}" if path else str(key), a.get(key), b.get(key))
    elif path.startswith("code."):
        yield Difference(path, *("" if text is None else f"{len(str(text)):,} characters" for text in (a, b)))
    elif _as_text(a) != _as_text(b):
        yield Difference(path, _brief(a), _brief(b))


def _diff_lists(path: str, a: list[dict[str, Any]], b: list[dict[str, Any]]) -> Iterator[Difference]:
    """Entries are matched by name, or else by content, so that one insertion is one difference."""
    left, right = ({str(item.get("name") or ""): item for item in items} for items in (a, b))
    if "" not in {**left, **right} and (len(left), len(right)) == (len(a), len(b)):
        found = [
            each for name in {**left, **right} for each in _diff(f"{path}[{name}]", left.get(name), right.get(name))
        ]
    else:
        only_a, only_b = _not_in(a, b), _not_in(b, a)
        if list(only_a) == list(only_b):
            found = [each for index in only_a for each in _diff(f"{path}[{index}]", a[index], b[index])]
        else:
            found = [Difference(f"{path}[{index}]", _brief(item), "") for index, item in only_a.items()]
            found += [Difference(f"{path}[{index}]", "", _brief(item)) for index, item in only_b.items()]
    if not found and sorted(map(_as_text, a)) == sorted(map(_as_text, b)):
        found = [Difference(path, "in one order", "in another")]
    yield from found


def _not_in(items: list[Any], others: list[Any]) -> dict[int, Any]:
    spare = Counter(map(_as_text, others))
    extra = {}
    for index, item in enumerate(items):
        spare[text := _as_text(item)] -= 1
        if spare[text] < 0:
            extra[index] = item
    return extra


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_as_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_text, value))}]"
    return "" if value is None else str(value)


def _brief(value: Any) -> str:
    text = _as_text(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
