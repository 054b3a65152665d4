"""One sentence about a run, which leads with what matters most.

Work that is lost for good comes first. Then comes whatever cost the most time, but a cause counts only if some one job
noticed it: half a second for each of ten thousand jobs does not outrank ten minutes for one.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from towtank.analysis.figures import AT_LEAST, failed
from towtank.analysis.registry import CHECKS, KINDS
from towtank.analysis.wording import listed, roughly
from towtank.terminal import counted

Entry = Mapping[str, Any]

# A run with a longer wait is troubled, and a cause that took this long from one job was noticed.
_LONG_WAIT, _NOTICED = 30.0, 10.0
# Findings say more than a cause does, so they lead if they account for this share of its time.
_EXPLAINS = 0.5


class Verdict(NamedTuple):
    text: str
    troubled: bool


def verdict(summary: Entry) -> Verdict:
    work, longest = summary["work"], summary["wait"]["max"]
    if not (summary["findings"] or failed(work) or longest > _LONG_WAIT):
        bound = AT_LEAST * ("wait.max" in summary["lowerBounds"])
        return Verdict(f"No findings, and the longest wait was {bound}{roughly(longest)}", troubled=False)
    cause, checks = leading_cause(summary), by_check(summary["findings"])
    worst = next(iter(checks.values()), [])
    if worst and (cause is None or _seconds(worst) >= _EXPLAINS * cause["seconds"]):
        lead = _of_findings(worst)
    elif cause := cause or next(iter(summary.get("causes", ())), None):
        worst_off = f"up to {roughly(cause['longest']['seconds'])} for {cause['longest']['name']}"
        lead = f"{cause['title']}: {cause['share']:.0%} of all waiting, {worst_off}"
        lead += f"; also {listed(list(checks), most=3)}" if checks else ""
    else:
        lead = "Some work was left undone"
    if fates := [f"{work[fate]:,} {fate}" for fate in ("refused", "lost", "stuck") if work[fate]]:
        lead = f"Of {work['submitted']:,} submitted, {listed(fates)}. {lead}"
    return Verdict(lead, troubled=True)


def leading_cause(summary: Entry) -> Entry | None:
    """A routine step that has no remedy, such as writing failures in a full cluster, leads only if nothing else can."""
    noticed = [cause for cause in summary.get("causes", ()) if cause["longest"]["seconds"] >= _NOTICED]
    return min(noticed, key=lambda cause: KINDS[cause["cause"]].routine and not cause["remedy"], default=None)


def by_check(findings: Sequence[Entry]) -> dict[str, list[Entry]]:
    """The check whose findings cost the most time comes first."""
    groups: dict[str, list[Entry]] = {}
    for finding in findings:
        groups.setdefault(finding["check"], []).append(finding)
    return dict(sorted(groups.items(), key=lambda group: -_seconds(group[1])))


def _seconds(findings: Sequence[Entry]) -> float:
    return float(sum(finding["seconds"] for finding in findings))


def _of_findings(findings: Sequence[Entry]) -> str:
    worst = max(findings, key=lambda finding: finding["seconds"])
    check = worst["check"]
    meaning = CHECKS[check].meaning if check in CHECKS else f"The check {check} failed"
    cost = f" ({roughly(worst['seconds'])})" if worst["seconds"] else ""
    others = f" and {counted(len(findings) - 1, 'other')}" if len(findings) > 1 else ""
    return f"{meaning}: {worst['pod']}{cost}{others}"
