"""The folder that `towtank replay` writes: the figures as JSON, the scenarios, and the page."""

import math
from pathlib import Path
from typing import Any

from towtank.analysis.comparison.changes import MetricChange
from towtank.analysis.results import REPORT, SCENARIO
from towtank.files.atomic import write_json, write_text
from towtank.files.output import FolderKind
from towtank.replaying import tables
from towtank.replaying.effect import Effect
from towtank.replaying.replay import Replay
from towtank.replaying.routes import immutable_fields
from towtank.replaying.waits import ALL, FIGURES, Waits
from towtank.report.page import write_page

INDEX, CHANGED = "replay.json", "changed.yaml"
REPLAY = FolderKind("a replay", index=INDEX, files=(SCENARIO, CHANGED, REPORT), index_keys=("teams", "pending"))
_MOST_BARS, _MOST_POINTS, _MOST_ROWS = 20, 2000, 2000


def write_replay(folder: Path, replay: Replay) -> None:
    write_json(folder / INDEX, to_data(replay))
    write_text(folder / SCENARIO, replay.source.scenario.to_yaml())
    if replay.changed is not None:
        write_text(folder / CHANGED, replay.changed.to_yaml())
    write_page(folder / REPORT, "replay", f"{replay.source.scenario.name}: towtank", _page(replay), ["replay.js"])


def to_data(replay: Replay) -> dict[str, Any]:
    trust, effect = replay.trust, replay.effect
    data: dict[str, Any] = {
        "format": 1,
        "partial": replay.problem is not None,
        "teams": {team: _waits(replay, team) for team in replay.observed if team != ALL},
        "all": _waits(replay, ALL),
        "pending": None if replay.forecast is None else replay.forecast.to_data(),
        "trusted": trust.trusted,
        "tests": [test._asdict() for test in trust.tests],
        "misses": [
            {
                "name": miss.job.real_name,
                "namespace": miss.job.namespace,
                "observed": miss.job.waited,
                "replayed": None if miss.undone else round(miss.middle, 3),
            }
            for miss in trust.misses
        ],
        "lowerBounds": [
            {"team": team or None, "side": side, "figure": figure}
            for team in replay.observed
            for side, waits in _sides(replay, team).items()
            for figure in waits.bounds
        ],
        "causes": {
            team: [{"title": title, "detail": detail, "share": round(share, 4)} for title, detail, share in causes]
            for team, causes in sorted(replay.causes.items())
        },
        "seeds": list(replay.seeds),
        "impossible": list(replay.history.impossible),
        "ignored": dict(replay.source.scenario.ignored),
        "assumptions": replay.caveats,
    }
    if replay.problem is not None:
        data["problem"] = replay.problem
    if effect is not None:
        data["change"] = {
            "teams": {team: _effect(effect, team) for team in effect.teams[1:]},
            "all": _effect(effect, ALL),
            "warnings": list(immutable_fields(replay.source.edits)),
            "stopped": [
                {"team": stop.team, "why": stop.why, "places": [place._asdict() for place in stop.places]}
                for stop in effect.stops.values()
            ],
        }
    if replay.verdict is not None:
        data |= {"threshold": replay.verdict.threshold, "regressions": list(replay.verdict.failures)}
    return data


def _sides(replay: Replay, team: str) -> dict[str, Waits]:
    sides = {"observed": replay.observed[team], "replayed": replay.replayed[team]}
    if replay.effect is not None:
        # A smaller load may leave a team no job, and so no wait.
        sides["changed"] = replay.effect.waits.get(team, Waits(0.0, 0.0))
    return sides


def _waits(replay: Replay, team: str) -> dict[str, dict[str, float]]:
    return {side: waits.to_data() for side, waits in _sides(replay, team).items()}


def _effect(effect: Effect, team: str) -> dict[str, Any]:
    def interval(change: MetricChange) -> list[float] | None:
        estimate = change.estimate
        return None if estimate is None else [round(estimate.low, 3), round(estimate.high, 3)]

    return {
        "verdict": effect.verdict_of(team),
        "intervals": {figure: interval(effect.changes[team, figure]) for figure in FIGURES},
        "undone": dict(zip(("replayed", "changed"), effect.undone[team], strict=True)),
    }


def _page(replay: Replay) -> dict[str, Any]:
    teams, jobs, verdict = [ALL, *tables.teams_by_wait(replay)[:_MOST_BARS]], replay.trust.jobs, replay.verdict
    parts = (tables.past, tables.fit, tables.change, tables.waiting, tables.caveats)
    pending = replay.forecast.pending if replay.forecast else ()
    starts = [job for job in pending if job.p90 < math.inf][:_MOST_BARS]
    return {
        "name": replay.source.scenario.name,
        "heading": tables.heading(replay),
        "partial": tables.partial_note(replay),
        "trust": {"passed": replay.trust.trusted, "text": replay.trust.verdict},
        "gate": verdict and {"passed": not verdict.failures, "text": verdict.text, "failures": verdict.failures},
        "teams": [
            {"name": team or "all", **{side: each._asdict() for side, each in _sides(replay, team).items()}}
            for team in teams
        ],
        "moreTeams": len(replay.observed) - len(teams),
        # The jobs are in the order of their error, so an even share of them shows it fairly.
        "jobs": [
            [miss.job.real_name, miss.job.team, miss.job.waited, round(miss.middle, 1)]
            for miss in jobs[:: math.ceil(len(jobs) / _MOST_POINTS)]
            if not miss.undone
        ],
        "starts": [[f"{job.namespace}/{job.name}", job.p10, job.p50, job.p90] for job in starts],
        "tables": {
            part.__name__: [tables.shortened(table, _MOST_ROWS, "replay.json")._asdict() for table in part(replay)]
            for part in parts
        },
    }
