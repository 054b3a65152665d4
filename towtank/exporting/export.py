"""Runs a small scenario, and writes the case: its page to paste into an issue, and the script that plays it."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from towtank import registry
from towtank.analysis.pods import PodResult
from towtank.analysis.registry import CHECKS
from towtank.clusters.fleet.switches import SWITCHES, expand
from towtank.clusters.kube.link import LOOPBACK_LATENCY
from towtank.clusters.kube.objects import Node
from towtank.errors import InputError
from towtank.exporting.steps import CaseStep, CaseSteps, SystemExport
from towtank.files.output import FolderKind
from towtank.running.run import Run
from towtank.running.session import Session, complete
from towtank.scenario.fleet import Plan, plan
from towtank.scenario.model import Scenario
from towtank.terminal import printable

INDEX, PAGE = "export.json", "README.md"
EXPORT = FolderKind(
    "an exported case",
    index=INDEX,
    files=(PAGE, "steps.sh", "scenario.yaml", "clusters/*.yaml", "steps/*.yaml"),
    index_keys=("format", "exported"),
)
_MOST_CLUSTERS, _MOST_PODS, _MOST_NODES = 21, 200, 1000
_INTRODUCTION = """\
Both outcomes below are those of towtank's model of {system.release} on Kubernetes 1.30. They were not seen on real
clusters. `towtank run scenario.yaml` repeats the run.

## Set-up

{system.installation}
Each cluster needs a kubectl context of its own name. The nodes are fake ones for KWOK. Real nodes of these sizes do as
well, and only on those does a pod run its `sleep` and finish.
"""


def export(scenario: Scenario) -> tuple[Run, dict[str, str]]:
    """The run, and the text of each file by its path. Raises InputError and RunError."""
    planned = plan(scenario)
    _check_small(planned)
    systems = registry.parts("exporting", SystemExport)
    if scenario.system not in systems or any(pods.has_job_keys for pods in scenario.workload):
        raise InputError(
            f"export writes plain pods for {' or '.join(systems)}, and cannot show another system, `gang` or `queue`, "
            "or a Job's keys, such as `podSets`; "
            "attach the scenario file itself"
        )
    run, system = complete(Session(planned, keep_records=True)), systems[scenario.system]()
    steps = CaseSteps(planned.fleet, run, system)
    page = "\n".join(_page(planned, run, system, steps)) + "\n"
    return run, steps.files | {"scenario.yaml": scenario.to_yaml(), PAGE: page, "steps.sh": _script(steps.timed)}


def _check_small(planned: Plan) -> None:
    clusters = planned.fleet.clusters
    nodes = sum(isinstance(thing, Node) for cluster in clusters for thing in cluster.objects)
    sizes = {
        "clusters": (len(clusters), _MOST_CLUSTERS),
        "pods": (len(planned.layout.pods), _MOST_PODS),
        "nodes": (nodes, _MOST_NODES),
    }
    for noun, (count, most) in sizes.items():
        if count > most:
            raise InputError(
                f"a case to play by hand may have {most:,} {noun}, and this has {count:,}; "
                "`towtank search` shrinks a failure to a small scenario, which you can then export"
            )


def _cured(run: Run) -> Run | None:
    """A run with the scenario's remedy or the findings' cures, provided that it ends one of those findings."""
    scenario, checks = run.scenario, {finding.check for finding in run.findings}
    cures = [cure for name, check in CHECKS.items() if name in checks for cure in check.cures]
    if not checks or not (scenario.remedy or cures):
        return None
    try:
        changed = scenario.changed(fixed=True) if scenario.remedy else scenario.changed(with_=cures)
    except InputError:
        # A cure is the rival of a switch that is on.
        return None
    cured = complete(Session(plan(changed)))
    return None if checks <= {finding.check for finding in cured.findings} else cured


def _script(steps: Sequence[CaseStep]) -> str:
    """Each moment sleeps in a job of its own, so the time that kubectl takes does not add up."""
    lines = [
        "#!/bin/sh",
        "# Plays the steps of README.md. Apply the files in clusters/ first.",
        'cd "$(dirname "$0")" || exit 1',
    ]
    for at, together in groupby(steps, lambda step: step.at):
        commands = [
            shlex.join(["printf", "%s\\n", printable(f"NOW, in {step.cluster}: {step.text}")])
            if step.by_hand
            else step.text
            for step in together
        ]
        lines.append(f"(sleep {at:g}; {'; '.join(commands)}) &")
    return "\n".join([*lines, "wait", ""])


def _page(plan: Plan, run: Run, system: SystemExport, steps: CaseSteps) -> Iterator[str]:
    scenario = plan.scenario
    yield from (f"# {_text(scenario.name)}", "", *([_text(scenario.description), ""] if scenario.description else []))
    yield _INTRODUCTION.format(system=system)
    yield from _block(step.text for step in steps.set_up if not step.by_hand)
    conditions = [f"In {step.cluster}: {step.text}" for step in steps.set_up if step.by_hand] + list(_conditions(plan))
    yield from (["", "The run also had these conditions:", ""] if conditions else [])
    yield from (f"- {_text(each)}" for each in conditions)
    yield from ("", "## Steps", "", "`sh steps.sh` plays them, and prompts for those that kubectl cannot do.", "")
    yield from _block(
        f"{step.at:7.1f} s  {f'# by hand, in {step.cluster}: ' * step.by_hand}{step.text}" for step in steps.timed
    )
    yield from ("", "## Expected outcome", "")
    checks = dict.fromkeys(finding.check for finding in run.findings)
    yield from (
        f"- This does not happen: {_text(CHECKS[name].meaning if name in CHECKS else name)}." for name in checks
    )
    if (cured := _cured(run)) is not None:
        added = sorted(set(expand(cured.scenario.with_)) - set(expand(scenario.with_)))
        fix = "; ".join(SWITCHES[name].help for name in added) or "the scenario's remedy"
        yield from ("", f"With a fix ({_text(fix)}), the pods fare as follows.", "", *_table(cured))
    if not checks:
        yield from ("No check found anything wrong. The pods fare as follows.", "", *_table(run))
        return
    yield from ("", "## Wrong outcome", "")
    yield from (f"- **{_text(finding.check)}**: {_text(finding.detail)}" for finding in run.findings)
    yield from ("", *_table(run))


def _conditions(plan: Plan) -> Iterator[str]:
    scenario = plan.scenario
    yield from (f"Its import noted: {each}" for each in scenario.caveats)
    yield from (f"The switch {name}: {SWITCHES[name].help}" for name in expand(scenario.with_))
    yield from (f"The setting {key} is {value}" for key, value in scenario.settings.items() if key != "settle")
    for cluster in (*scenario.sources, *scenario.targets):
        yield from (f"In {cluster.name}, the setting {key} is {value}" for key, value in cluster.settings.items())
        if cluster.ledger:
            yield f"The schedulers of {cluster.name} run a plugin that keeps its own record of the nodes' use"
    for link in plan.fleet.links:
        if link.latency > LOOPBACK_LATENCY:
            yield f"A packet takes {link.latency * 1000:g} ms from {link.source} to {link.target}"
    yield from (
        f"The code {use.use} runs; scenario.yaml has it, for --trust-code"
        for use in (*scenario.plugins, *scenario.controllers)
    )


def _table(run: Run) -> Iterator[str]:
    yield from ("| Pod | Submitted | Scheduled | Where | Attempts | Real nodes bound |", "|---|---|---|---|---|---|")
    for pod in run.pods.values():
        yield f"| {pod.name} | {pod.created:.1f} s | {_fate(pod)} | {pod.cluster} | {pod.attempts} | {pod.binds} |"


def _fate(pod: PodResult) -> str:
    if pod.scheduled is not None:
        return f"{pod.scheduled:.1f} s"
    return "refused" if pod.refused is not None else "deleted first" if pod.deleted is not None else "never"


def _block(lines: Iterable[str]) -> Iterator[str]:
    """An indented code block, which no text can end."""
    return (f"    {' '.join(printable(line).splitlines())}" for line in lines)


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&!~@]", r"\\\g<0>", " ".join(printable(text).split()))
