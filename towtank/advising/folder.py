"""The folder that `towtank advise` writes: every figure as JSON, and the best scenario."""

from pathlib import Path
from statistics import fmean
from typing import Any

from towtank.advising.advice import Advice
from towtank.advising.outcome import Effect, Outcome
from towtank.analysis.cost.hours import MEASURES
from towtank.analysis.statistics import Estimate
from towtank.files.atomic import write_json, write_text
from towtank.files.output import FolderKind

INDEX, BEST, FEWER = "advice.json", "best.yaml", "one-node-fewer.yaml"
ADVICE = FolderKind("advice", index=INDEX, files=(BEST, FEWER), index_keys=("format", "changes"))


def write_advice(folder: Path, advice: Advice) -> None:
    """With nothing that helps, best.yaml is the scenario as it stands."""
    index = {
        "format": 1,
        "scenario": advice.scenario.name,
        "seeds": list(advice.seeds),
        "assumptions": advice.before[0].summary.get("assumptions", []),
        **_waits(advice.as_it_stands),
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
        **_waits(outcome),
        "gain": _interval(outcome.gain),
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


def _interval(estimate: Estimate) -> dict[str, float | None]:
    """One seed gives no interval."""
    known = estimate.degrees_of_freedom > 0
    low, high = (round(estimate.low, 3), round(estimate.high, 3)) if known else (None, None)
    return {"mean": round(estimate.mean, 3), "low": low, "high": high}
