"""The folder that `towtank advise` writes: every figure as JSON, the best scenario, and the edits' files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from towtank.advising.advice import Advice
from towtank.advising.change import Change
from towtank.advising.instructions import Instruction, as_data, instructions_for, write_files
from towtank.advising.outcome import Effect, Outcome
from towtank.analysis.cost.hours import MEASURES
from towtank.analysis.statistics import Estimate
from towtank.files.atomic import write_json, write_text
from towtank.files.output import FolderKind

INDEX, BEST, FEWER = "advice.json", "best.yaml", "one-node-fewer.yaml"


def _files_of_edits(index: dict[str, Any]) -> Iterator[str]:
    edits = (edit for change in index["changes"] if "edits" in change for edit in change["edits"])
    return (edit["file"] for edit in edits if edit["file"])


ADVICE = FolderKind("advice", INDEX, files=(BEST, FEWER), index_keys=("format", "changes"), listed=_files_of_edits)


def write_advice(folder: Path, advice: Advice) -> None:
    """With nothing that helps, best.yaml is the scenario as it stands. Partial advice has no best.yaml."""
    advised = (each.changes[0] for each in advice.advised)
    instructions = {change: instructions_for(change, folder, number) for number, change in enumerate(advised, 1)}
    index = {
        "format": 1,
        "scenario": advice.scenario.name,
        "partial": bool(advice.problem),
        "problem": advice.problem or None,
        "seeds": list(advice.seeds),
        "assumptions": advice.before[0].summary.get("assumptions", []),
        **_waits(advice.as_it_stands),
        "changes": [_one_change(each, instructions.get(each.changes[0], ())) for each in advice.changes],
        "patches": [_one_change(each, ()) for each in advice.patches],
        "unfinished": [_unfinished(*each) for each in advice.unfinished],
        "best": _a_set(advice.best),
        "bestWithoutNodes": _a_set(advice.best_without_nodes),
    }
    write_json(folder / INDEX, index)
    if not advice.problem:
        write_text(folder / BEST, advice.best_scenario.to_yaml())
    for each in instructions.values():
        write_files(each)


def _one_change(outcome: Outcome, instructions: Sequence[Instruction]) -> dict[str, Any]:
    return as_data(outcome.changes[0], instructions) | _measured(outcome)


def _unfinished(change: Change, outcome: Outcome | None) -> dict[str, Any]:
    """It has no verdict and no edits, since further seeds could have rejected it."""
    so_far = {"seedsRun": len(outcome.after), **_waits(outcome)} if outcome else {"seedsRun": 0}
    return {"name": change.name, "title": change.title, **so_far}


def _a_set(outcome: Outcome | None) -> dict[str, Any] | None:
    return {"changes": [each.name for each in outcome.changes], **_measured(outcome)} if outcome else None


def _measured(outcome: Outcome) -> dict[str, Any]:
    return {
        "verdict": outcome.verdict,
        "objection": outcome.objection,
        "risk": outcome.risk,
        "tradeOff": outcome.is_trade_off,
        "seedsRun": len(outcome.after),
        **_waits(outcome),
        "gain": _interval(outcome.gain),
        "waitRatio": _ratio(outcome.whole),
        "cost": {key: _interval(change) for key, change in outcome.cost.items()},
        "standingCost": dict(zip(MEASURES, (round(each, 6) for each in outcome.standing_cost), strict=True)),
        "newFindings": outcome.new_findings,
    }


def _waits(outcome: Outcome) -> dict[str, Any]:
    def after(effect: Effect) -> dict[str, Any]:
        return {
            "meanWait": round(effect.mean_wait[1], 3),
            "p95Wait": round(effect.p95_wait[1], 3),
            "undone": round(effect.undone[1], 3),
            "lowerBound": effect.is_bound[1],
        }

    return {
        **after(outcome.whole),
        "p99Wait": round(fmean(each.summary["wait"]["p99"] for each in outcome.after), 3),
        "teams": {team: after(effect) for team, effect in outcome.teams.items()},
    }


def _ratio(effect: Effect) -> dict[str, float] | None:
    """One seed gives no interval."""
    if not effect.log_ratio.degrees_of_freedom:
        return None
    low, high = effect.ratio_interval
    return {"low": round(low, 6), "high": round(high, 6)}


def _interval(estimate: Estimate) -> dict[str, float | None]:
    """One seed gives no interval."""
    known = estimate.degrees_of_freedom > 0
    low, high = (round(estimate.low, 3), round(estimate.high, 3)) if known else (None, None)
    return {"mean": round(estimate.mean, 3), "low": low, "high": high}
