"""A replay's first answer, from one seed. It says nothing of noise or of trust, so it never gives a verdict."""

from towtank.analysis.comparison.tables import ComparisonTable, Row
from towtank.analysis.figures import BOUND_NOTE
from towtank.replaying.effect import Effect
from towtank.replaying.plays import Play
from towtank.replaying.routes import Routes
from towtank.replaying.waits import FIGURES, Measure, waits_of

_UNTESTED = "These are no verdict: the model has yet to be tested against the dump, and other seeds will differ."
_DOES_LESS = "The change stops work or lets it bypass its queue, so a shorter wait is no gain."


def first_answer(
    measure: Measure, seeds: int, routes: Routes | None, before: Play, after: Play | None = None
) -> ComparisonTable:
    """All teams together come first, and then those whose mean changes most, or else that waited longest."""
    played = measure.as_dumped([before]).runs
    sides = {
        "observed": {team: measure.observed(team) for team in measure.teams},
        "replayed": {team: waits for team in measure.teams if (waits := waits_of(played, team))},
    }
    notes = [_UNTESTED, measure.cut_note]
    if after is not None:
        effect = Effect(measure, [before], [after], routes)
        sides["changed"] = effect.waits
        if effect.does_less or any(now > then for then, now in effect.undone.values()):
            notes.append(_DOES_LESS)
    if any(waits.bounds for side in sides.values() for waits in side.values()):
        notes.append(BOUND_NOTE)

    def rank(team: str) -> tuple[bool, float, float]:
        old, new = sides["replayed"].get(team), sides.get("changed", {}).get(team)
        return bool(team), -abs(new.mean - old.mean) if old and new else 0.0, -sides["observed"][team].mean

    rows: list[Row] = []
    for team in sorted(measure.teams, key=rank):
        cells = (side[team].text(figure) if team in side else "" for figure in FIGURES for side in sides.values())
        rows.append(((team or "all", *cells, ""), ""))
    headings = [f"{figure} {name}" if name == "observed" else name for figure in FIGURES for name in sides]
    title, numbers = f"Provisional waits, from 1 of {seeds} seeds", tuple(range(1, 1 + len(headings)))
    return ComparisonTable(title, ("Team", *headings, ""), rows, numbers, " ".join(filter(None, notes)))
