"""The folder that `towtank advise` writes: every figure as JSON, and the best scenario."""

from pathlib import Path
from statistics import fmean
from typing import Any

from towtank.advising.advice import Advice
from towtank.advising.outcome import Outcome
from towtank.analysis.statistics import Estimate
from towtank.files.atomic import write_json, write_text
from towtank.files.output import FolderKind

INDEX, BEST = "advice.json", "best.yaml"
ADVICE = FolderKind("advice", index=INDEX, files=(BEST,), index_keys=("format", "changes"))


def write_advice(folder: Path, advice: Advice) -> None:
    """With nothing that helps, best.yaml is the scenario as it stands."""
    index = {
        "format": 1,
        "scenario": advice.scenario.name,
        "seeds": list(advice.seeds),
        "meanWait": round(fmean(each.mean_wait for each in advice.before), 3),
        "changes": [_one_change(outcome) for outcome in advice.changes],
        "patches": [_one_change(outcome) for outcome in advice.patches],
        "best": advice.best and {"changes": [each.name for each in advice.best.changes], **_measured(advice.best)},
    }
    write_json(folder / INDEX, index)
    write_text(folder / BEST, advice.best_scenario.to_yaml())


def _one_change(outcome: Outcome) -> dict[str, Any]:
    [change] = outcome.changes
    return {
        "name": change.name,
        "title": change.title,
        "where": change.where,
        "edit": change.text,
        **_measured(outcome),
    }


def _measured(outcome: Outcome) -> dict[str, Any]:
    return {
        "verdict": outcome.verdict,
        "objection": outcome.objection,
        "seedsRun": len(outcome.after),
        "meanWait": round(outcome.mean_wait, 3),
        "p99Wait": round(fmean(each.p99_wait for each in outcome.after), 3),
        "gain": _interval(outcome.gain),
        "cost": {key: _interval(change) for key, change in outcome.cost.items()},
        "newFindings": outcome.new_findings,
    }


def _interval(estimate: Estimate) -> dict[str, float | None]:
    """One seed gives no interval."""
    known = estimate.degrees_of_freedom > 0
    low, high = (round(estimate.low, 3), round(estimate.high, 3)) if known else (None, None)
    return {"mean": round(estimate.mean, 3), "low": low, "high": high}
