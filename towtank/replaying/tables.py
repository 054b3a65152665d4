"""A replay as sentences and tables of text, which the terminal, Markdown and the page all show."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from towtank.analysis.comparison.changes import MetricChange
from towtank.analysis.comparison.tables import ComparisonTable, Row
from towtank.analysis.figures import AT_LEAST, BOUND_NOTE
from towtank.replaying.effect import Effect
from towtank.replaying.forecast import awaits_forecast
from towtank.replaying.replay import Replay
from towtank.replaying.routes import immutable_fields, name_of
from towtank.replaying.waits import ALL, FIGURES, time_text, unit_of
from towtank.report.markdown import as_text, section
from towtank.terminal import counted, some

# A cause with less than this share of a team's waiting is left out, as are all of a team that hardly waits.
_MINOR_SHARE, _MINOR_WAIT = 0.1, 2.0
_TONES = {"stopped": "worse", "worse": "worse", "better": "better", "": ""}


def heading(replay: Replay) -> str:
    history = replay.history
    start = f"{datetime.fromtimestamp(history.start, UTC):%Y-%m-%d %H:%M} UTC"
    jobs = f"{counted(len(history.jobs), 'job')} of {counted(len(replay.observed) - 1, 'team')}"
    return f"{jobs} in the {time_text(history.length)} from {start}, replayed on {counted(len(replay.seeds), 'seed')}"


def partial_note(replay: Replay) -> str:
    """What a partial replay lacks. It is empty for a whole one."""
    if replay.problem is None:
        return ""
    sentences = [f"Partial result. The replay stopped early: {replay.problem.rstrip('.')}."]
    if len(replay.seeds) < replay.planned_seeds:
        sentences.append(
            f"It has {len(replay.seeds):,} of {replay.planned_seeds:,} seeds, "
            "and the rest might change its figures and whether it is trusted."
        )
    if awaits_forecast(replay.source):
        sentences.append("The jobs that wait now have no forecast.")
    return " ".join(sentences)


def past(replay: Replay) -> list[ComparisonTable]:
    """What happened, and why."""
    return _filled([_waits(replay), _causes("Why they waited, in the replay", replay.causes, _waiting_teams(replay))])


def fit(replay: Replay) -> list[ComparisonTable]:
    """What the verdict on the model rests on."""
    rows: list[Row] = [
        (("pass" if test.passed else "FAIL", f"{test.rule}: {test.found}."), "" if test.passed else "worse")
        for test in replay.trust.tests
    ]
    return _filled([ComparisonTable("Tests of the model", ("Result", "Test"), rows), _misses(replay)])


def change(replay: Replay) -> list[ComparisonTable]:
    if (effect := replay.effect) is None:
        return _filled([_edits(replay)])
    worse = [team for team in effect.teams if team and effect.verdict_of(team) in ("worse", "stopped")]
    why = _causes("Why those that are worse off would wait", effect.causes, worse)
    stops = ComparisonTable("Stopped", ("Team",), [((f"{stop}.",), "worse") for stop in effect.stops.values()])
    # The gate's verdict has the same sentences.
    return _filled([_edits(replay), _changed_waits(replay, effect), why, *([] if replay.verdict else [stops])])


def waiting(replay: Replay) -> list[ComparisonTable]:
    if replay.forecast is None:
        return []
    rows: list[Row] = []
    above = ""
    for job in replay.forecast.pending:
        why = job.reason + f" Held by {'the same' if job.held_by == above else job.held_by}." * bool(job.held_by)
        above = job.held_by
        waited = "new" if job.submitted else time_text(job.waited)
        rows.append(((f"{job.namespace}/{job.name}", waited, job.when, why), "worse" * job.never))
    doubt = "The replay is not trusted, and so neither are these times." * (not replay.trust.trusted)
    note = " ".join(filter(None, [*replay.forecast.notes, doubt]))
    return _filled([ComparisonTable("Jobs that wait now", ("Job", "Waited", "Starts in", "Why"), rows, (1, 2), note)])


def caveats(replay: Replay) -> list[ComparisonTable]:
    impossible: list[Row] = [((each,), "") for each in replay.history.impossible]
    return _filled(
        [
            ComparisonTable("Admissions that the dump rules out", ("Admission",), impossible if impossible[1:] else []),
            ComparisonTable(
                "What the replay cannot show", ("Limit",), [((_sentence(each),), "") for each in replay.caveats]
            ),
        ]
    )


def shortened(table: ComparisonTable, most: int, where: str = "the report") -> ComparisonTable:
    if len(table.rows) <= most:
        return table
    note = f"And {len(table.rows) - most:,} more, in {where}. {table.note}".strip()
    return table._replace(rows=table.rows[:most], note=note)


def markdown(replay: Replay) -> str:
    """The verdicts come first, since a reviewer may read no further."""
    blocks = ["## towtank replay", f"{heading(replay)}."]
    if note := partial_note(replay):
        blocks.append(f"**{_words(note)}**")
    if (verdict := replay.verdict) is not None:
        blocks += [f"**{_words(verdict.text)}**", "\n".join(f"- {_words(each)}." for each in verdict.failures[:50])]
    blocks.append(f"**{replay.trust.verdict}**")
    for table in (shortened(each, 50) for part in (change, past, fit, waiting, caveats) for each in part(replay)):
        if len(table.headings) > 1:
            blocks.append(section(table._replace(note=_words(table.note))))
        else:
            blocks += [f"### {table.title}", "\n".join(f"- {_words(text)}" for (text,), _ in table.rows), table.note]
    return "\n\n".join(filter(None, blocks))


def _words(sentence: str) -> str:
    """Only the words that need it are set as code, so that the sentence stays readable."""
    return " ".join(map(as_text, sentence.split(" ")))


def _sentence(text: str) -> str:
    """A first word that may be a name keeps its case."""
    is_plain = text.partition(" ")[0] in ("a", "an", "the", "under", "nothing")
    return (text[0].upper() + text[1:] if is_plain else text).removesuffix(".") + "."


def _filled(tables: Iterable[ComparisonTable]) -> list[ComparisonTable]:
    return [table for table in tables if table.rows]


def teams_by_wait(replay: Replay) -> list[str]:
    """Those that the model misses come first, and then those that waited longest."""
    return sorted(
        replay.trust.teams, key=lambda team: (replay.trust.teams[team] != "misses", -replay.observed[team].mean)
    )


def _waiting_teams(replay: Replay) -> list[str]:
    return [team for team in teams_by_wait(replay) if replay.replayed[team].mean >= _MINOR_WAIT]


def _waits(replay: Replay) -> ComparisonTable:
    rows: list[Row] = []
    for team in (ALL, *teams_by_wait(replay)):
        sides, mark = (replay.observed[team], replay.replayed[team]), replay.trust.teams.get(team, "agrees")
        cells = (side.text(figure) for figure in FIGURES for side in sides)
        words = {"agrees": "", "misses": "missed", "few jobs": "off, but has few jobs"}[mark]
        rows.append(
            ((team or "all", f"{len(replay.measure.teams[team]):,}", *cells, words), "worse" * (mark == "misses"))
        )
    notes = [replay.measure.cut_note, BOUND_NOTE * any(waits.bounds for waits in replay.replayed.values())]
    headings = ("Team", "Jobs", "Mean observed", "replayed", "p95 observed", "replayed", "")
    return ComparisonTable("Waits", headings, rows, (1, 2, 3, 4, 5), " ".join(filter(None, notes)))


def _causes(title: str, causes: Mapping[str, list[tuple[str, str, float]]], teams: Sequence[str]) -> ComparisonTable:
    rows: list[Row] = [
        ((team, f"{share:.0%}", f"{kind}: {detail}" if detail else kind), "")
        for team in teams
        for kind, detail, share in causes.get(team, [])[:3]
        if share >= _MINOR_SHARE
    ]
    return ComparisonTable(title, ("Team", "Share", "Cause"), rows, (1,))


def _misses(replay: Replay) -> ComparisonTable:
    rows: list[Row] = []
    for miss in () if replay.trust.trusted else replay.trust.misses:
        job, ends = miss.job, dict.fromkeys(map(time_text, (miss.low, miss.high)))
        observed = AT_LEAST * (job.outcome == "waiting") + time_text(job.waited)
        replayed = "left undone" if miss.undone else " to ".join(ends)
        facts = [job.outcome, f"evicted {counted(job.evictions, 'time')}" * bool(job.evictions)]
        cells = (f"{job.namespace}/{job.real_name}", f"+{time_text(max(0.0, job.created))}", observed, replayed)
        rows.append(((*cells, ", ".join(filter(None, facts))), ""))
    note = "If they cluster in time, a quota or the nodes may have changed then; --since starts the replay later."
    headings = ("Job", "Created", "Observed", "Replayed", "In the cluster")
    return ComparisonTable("Jobs that it misses most", headings, rows, (1, 2, 3), note)


def _edits(replay: Replay) -> ComparisonTable:
    edits = replay.source.edits
    has_clusters = len({edit.cluster for edit in edits}) > 1
    rows: list[Row] = []
    for edit in (edit for edit in edits if edit.action != "unchanged"):
        line = min(edit.fields.values(), default=edit.line)
        fields = some(list(dict.fromkeys(path.rpartition(".")[2].partition("[")[0] for path in edit.fields)))
        what = f"changed {fields}".strip() if edit.action == "changed" else edit.action
        where = f"{edit.file}:{line}" if edit.file else "--delete"
        rows.append(((name_of(edit) + f" in {edit.cluster}" * has_clusters, where, what), ""))
    if replay.options.load is not None:
        rows.append((("The work", "--load", f"{replay.options.load:g} times as much"), ""))
    same = sum(edit.action == "unchanged" for edit in edits)
    if same and not rows:
        rows.append(((counted(same, "object"), "--apply", "the same as in the dump"), ""))
        same = 0
    note = f"{counted(same, 'other object')} {'is' if same == 1 else 'are'} the same as in the dump." * bool(same)
    note = " ".join(filter(None, [*immutable_fields(edits), note]))
    return ComparisonTable("The change", ("Object", "Where", "What"), rows, note=note)


def _changed_waits(replay: Replay, effect: Effect) -> ComparisonTable:
    def rank(team: str) -> tuple[int, float]:
        moved = effect.changes[team, "mean"]
        return list(_TONES).index(effect.verdict_of(team)), -abs((moved.b or 0) - (moved.a or 0))

    rows: list[Row] = []
    has_undone = any(effect.undone[ALL])
    for team in (ALL, *sorted(effect.teams[1:], key=rank)):
        verdict, (before, after) = effect.verdict_of(team), effect.undone[team]
        cells = (cell for figure in FIGURES for cell in _moved(effect.changes[team, figure]))
        undone = [f"{round(before, 1):g} → {round(after, 1):g}" * bool(before or after)] * has_undone
        rows.append(((team or "all", *cells, *undone, verdict), _TONES[verdict]))
    before, after = effect.evictions
    notes = [
        "Each interval is for the difference, at 95%. Better and worse pass a stricter test, as there are many."
        if len(replay.seeds) > 1
        else "One seed shows nothing of the noise.",
        "Nothing counts as better, since the change leaves work undone or without a queue." * effect.does_less,
        f"Evictions go from {before:,.0f} to {after:,.0f}." * (round(before) != round(after)),
        "Waits count until the dump's end, but the gate counts them whole."
        * (replay.measure.cut_at < math.inf and replay.verdict is not None),
        BOUND_NOTE * any(each.a_is_bound or each.b_is_bound for each in effect.changes.values()),
        "The replay is not trusted, and so neither are these figures." * (not replay.trust.trusted),
    ]
    headings = ("Team", "Mean wait", "Interval", "p95 wait", "Interval", *["Jobs undone"] * has_undone, "")
    return ComparisonTable(
        "With the change", headings, rows, tuple(range(1, len(headings) - 1)), " ".join(filter(None, notes))
    )


def _moved(moved: MetricChange) -> Iterator[str]:
    sides = ((moved.a, moved.a_is_bound), (moved.b, moved.b_is_bound))
    yield " → ".join(
        "no jobs" if value is None else AT_LEAST * is_bound + time_text(value) for value, is_bound in sides
    )
    if moved.estimate is None or not moved.interval() or moved.a_is_bound or moved.b_is_bound:
        yield ""
        return
    ends = moved.estimate.low, moved.estimate.high
    size, unit = unit_of(largest := max(map(abs, ends)))
    yield " to ".join(f"{end / size:+z,.{int(largest / size < 10)}f}" for end in ends) + f" {unit}"
