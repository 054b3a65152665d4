"""A run's cost as text, for both the screen and the page."""

from collections.abc import Iterator
from typing import Any

from towtank.analysis.cost.hours import LOST_NODES, PREEMPTION, STATES
from towtank.terminal import counted, some

_LABELS = {"nodeHours": "node hours", "cpuHours": "CPU hours", "gpuHours": "GPU hours", "money": "money"}
_LOSSES = {PREEMPTION: "preemption", LOST_NODES: "lost nodes"}
_CLUSTERS_ON_PAGE = 60


def cost_rows(cost: dict[str, Any]) -> list[list[str]]:
    """A label and then each of `STATES`, for each measure that the fleet has."""
    return [[label, *_cells(cost[key])] for key, label in _LABELS.items() if _provisioned(cost, key)]


def cost_notes(cost: dict[str, Any]) -> Iterator[str]:
    if cost.get("unpricedNodeHours"):
        yield f"Money leaves out {_amount(cost['unpricedNodeHours'])} node hours that have no price."
    if len(cost["byCluster"]) > 1:
        key = _main_measure(cost)
        unused = [(name, figures[key]["held"] + figures[key]["idle"]) for name, figures in _most_unused(cost, key)]
        if named := [f"{name} ({_amount(amount)})" for name, amount in unused if amount]:
            yield f"Held or idle {_LABELS[key]}, most first: {some(named)}."
    for reason, words in _LOSSES.items():
        if (lost := cost["lostWork"][reason])["pods"]:
            work = _hours(lost["cpuHours"], lost["gpuHours"])
            yield f"Lost to {words}: {counted(lost['pods'], 'pod')}" + (f", with {work} of work." if work else ".")
    if cost["completion"] is not None:
        yield _completion(cost["completion"])


def cost_page_data(cost: dict[str, Any]) -> dict[str, Any]:
    by_cluster = [
        {
            "label": label,
            "clusters": [
                (name, *(figures[key][state] for state in STATES[1:]))
                for name, figures in _most_unused(cost, key)[:_CLUSTERS_ON_PAGE]
            ],
        }
        for key, label in sorted(_LABELS.items(), key=lambda measure: measure[0] != _main_measure(cost))
        if _provisioned(cost, key)
    ]
    return {"states": STATES, "rows": cost_rows(cost), "notes": list(cost_notes(cost)), "byCluster": by_cluster}


def _completion(completion: dict[str, Any]) -> str:
    if completion["seconds"] is not None:
        return f"Time to completion: {completion['seconds']:,.1f} s."
    text = f"Time to completion: unknown, and over {completion['atLeast']:,.0f} s, since some work is undone."
    left = _hours(completion["cpuHoursLeft"], completion["gpuHoursLeft"])
    return f"{text} Still to do, and not counted above: {left}." if left else text


def _provisioned(figures: dict[str, Any], key: str) -> bool:
    return key in figures and bool(figures[key]["provisioned"])


def _main_measure(cost: dict[str, Any]) -> str:
    """Money would mislead where only some nodes have a price."""
    keys = ["gpuHours", "cpuHours"] if cost.get("unpricedNodeHours") else ["money", "gpuHours", "cpuHours"]
    return next((key for key in keys if _provisioned(cost, key)), "nodeHours")


def _most_unused(cost: dict[str, Any], key: str) -> list[tuple[str, dict[str, Any]]]:
    clusters = [(name, figures) for name, figures in cost["byCluster"].items() if _provisioned(figures, key)]
    return sorted(clusters, key=lambda cluster: cluster[1][key]["used"] - cluster[1][key]["provisioned"])


def _cells(by_state: dict[str, float]) -> list[str]:
    digits = _digits(by_state["provisioned"])
    return [f"{by_state[state]:,.{digits}f}" for state in STATES]


def _hours(cpu: float, gpu: float) -> str:
    parts = [f"{_amount(hours)} {name}" for hours, name in ((cpu, "CPU"), (gpu, "GPU")) if round(hours, 3)]
    return f"{' and '.join(parts)} hours" if parts else ""


def _amount(amount: float) -> str:
    return f"{amount:,.{_digits(amount)}f}"


def _digits(amount: float) -> int:
    return 1 if amount >= 100 else 2 if amount >= 1 else 3
