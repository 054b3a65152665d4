"""`towtank import`."""

import gc
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from towtank.cli.options import warn
from towtank.cli.progress import StatusLine
from towtank.errors import InputError, WriteError
from towtank.files.atomic import write_text
from towtank.files.compact_yaml import to_yaml
from towtank.files.limits import MAX_SCENARIO_BYTES, MIB
from towtank.files.output import check_usable
from towtank.importing.assembly import Import, write_observed
from towtank.importing.sources import STANDARD_INPUT
from towtank.importing.system import Request
from towtank.manifests.names import object_name
from towtank.manifests.values import parse_duration
from towtank.running.folder import RESULT
from towtank.scenario.cluster import DEFAULT_SOURCE
from towtank.scenario.fleet import Plan
from towtank.scenario.schema import schema_text
from towtank.scenario.values import MAX_TARGETS
from towtank.terminal import counted, printable

_FLAGS_WITH_MANY_FILES = ("--target", "--source", "--workload", "--scheduler")


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Lets `--workload *.yaml` work, by repeating the flag before each further word."""
        expanded: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-") and word != STANDARD_INPUT:
                flag = word.partition("=")[0]
            elif flag in _FLAGS_WITH_MANY_FILES and expanded[-1] != flag:
                expanded.append(flag)
            expanded.append(word)
        return super().parse_args(ctx, expanded)


def _print_schema(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(schema_text(), nl=False)
        ctx.exit()


@click.command("import", cls=_Command)
@click.option(
    "--target", multiple=True, metavar="NAME=FILE...", help="A target cluster: a dump, NodePools, or a CSV of nodes."
)
@click.option("--source", multiple=True, metavar="[NAME=]FILE...", help="The source cluster, with its Targets.")
@click.option("--workload", multiple=True, metavar="FILE...", help="Manifests, or a CSV of pods.")
@click.option(
    "--scheduler", multiple=True, metavar="FILE...", help="A scheduler's or Kueue's configuration, or its ConfigMap."
)
@click.option(
    "--metrics", multiple=True, metavar="NAME=FILE", help="A cluster's `kubectl get --raw /metrics`, for its API times."
)
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), metavar="SCENARIO", help="A file, or - to print."
)
@click.option("--force", is_flag=True, help="Replace that file if it is there.")
@click.option("--run-for", metavar="DURATION", help="How long jobs run, or go on running; 1m by default.")
@click.option("--ignore", multiple=True, metavar="NAME", help="Go on without this feature, which is not modelled.")
@click.option("--elect", is_flag=True, help="Send pods through Admiralty even without its annotation.")
@click.option("--incident", is_flag=True, help="Submit the source's proxy pods again, at their own times.")
@click.option("--since", metavar="TIME", help="Start the incident here, as in 2025-03-01T12:00:00Z.")
@click.option(
    "--observed",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The result folder for what the incident's dumps show; by default NAME-observed, beside the scenario.",
)
@click.option(
    "--split", type=click.IntRange(1, MAX_TARGETS), default=1, metavar="N", help="Make N targets of each --target."
)
@click.option("--compress", type=float, default=1.0, metavar="X", help="Divide a trace's arrival and run times by X.")
@click.option("--keep-run-times", is_flag=True, help="Compress only the arrivals, which raises the load.")
@click.option(
    "--schema",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_schema,
    help="Print the JSON Schema of scenario files, and exit.",
)
def command(out: Path, force: bool, observed: Path | None, **flags: Any) -> int:
    """Write a scenario from cluster dumps, manifests or traces.

    A FILE may be a folder, or - for standard input. To dump a cluster (without Admiralty, leave out the last three):

    \b
      kubectl get -A -o json no,ns,sa,pc,quota,limits,pvc,pdb,po,targets,clustertargets,podchaperons

    With Kueue, add its kinds as docs/import.md lists them, and give its ConfigMap to --scheduler.
    """
    printing = str(out) == "-"
    request = _request("imported" if printing else out.stem, with_observed=observed is not None, **flags)
    if not printing:
        _check_out(out, force)
    if request.incident:
        observed = observed or out.parent / f"{request.name}-observed"
        check_usable(observed, RESULT, "--observed")
    # Nearly everything that an import builds stays in use, so garbage collection would only waste time.
    gc.disable()
    try:
        with StatusLine() as status:
            imported = Import(request, progress=lambda file, share: status.progress(f"Reading {file}", share))
            status.progress("Checking the scenario")
            planned, text = imported.validated(), to_yaml(imported.data)
    finally:
        gc.enable()
    if len(text) > MAX_SCENARIO_BYTES:
        raise InputError(f"the scenario would pass {MAX_SCENARIO_BYTES // MIB} MiB, which is the limit; import less")
    for warning in (*planned.scenario.caveats[: len(planned.scenario.ignored)], *imported.notes.warnings):
        warn(warning)
    if printing:
        click.echo(text, nl=False)
    else:
        _write(out, text, force)
    lines = [f"Wrote {'the scenario' if printing else out}: {_contents(planned)}."]
    if imported.notes.skipped_text:
        lines.append(f"Skipped: {imported.notes.skipped_text}.")
    if imported.incident and observed:
        incident = imported.incident
        rows = incident.rows(imported.target_map.clusters)
        write_observed(observed, planned, rows, incident.findings(), incident.length)
        lines.append(f"Wrote what the dumps show to {observed}, for `towtank compare`.")
    if not planned.layout.pods:
        lines.append(_no_pods(request))
    click.echo(printable("\n".join(lines)), err=printing)
    return 0


def _request(name: str, *, with_observed: bool, target: Sequence[str], source: Sequence[str], **flags: Any) -> Request:
    targets = _named_files("--target", target, None)
    sources = _named_files("--source", source, DEFAULT_SOURCE) or {DEFAULT_SOURCE: []}
    if len(sources) > 1:
        raise InputError("--source: an import has one source; give it one name")
    [(source_name, source_files)] = sources.items()
    files = [*(file for each in targets.values() for file in each), *source_files, *flags["workload"]]
    if not files:
        raise InputError("there is nothing to import; give --target NAME=FILE, --workload FILE or both")
    if [*files, *flags["scheduler"]].count(STANDARD_INPUT) > 1:
        raise InputError("standard input can be read only once; save the other to a file")
    if not 1e-3 <= flags["compress"] < math.inf:
        raise InputError(f"--compress: should be a number from 0.001 up, not {flags['compress']}")
    flags["incident"] = flags["incident"] or with_observed or flags["since"] is not None
    if flags["incident"] and not source_files:
        raise InputError("an incident needs the source's dump; add --source FILE")
    if flags["incident"] and (flags["compress"] != 1 or flags["split"] != 1):
        raise InputError("an incident is replayed as it was; leave out --compress and --split")
    try:
        flags["run_for"] = None if flags["run_for"] is None else parse_duration(flags["run_for"])
    except ValueError as error:
        raise InputError(f"--run-for: {error}") from None
    flags["since"] = None if flags["since"] is None else _parse_since(flags["since"])
    flags["metrics"] = _metrics_files(flags["metrics"])
    return Request(name, targets, source_name, source_files, **flags)


def _named_files(flag: str, words: Sequence[str], name: str | None) -> dict[str, list[str]]:
    """Group the files by cluster. A FILE without NAME= belongs to the last name before it."""
    files: dict[str, list[str]] = {}
    for word in words:
        file = word
        if "=" in word and not Path(word).exists():
            name, _, file = word.partition("=")
            try:
                object_name(name)
            except ValueError as error:
                raise InputError(f"{flag} {word}: {error}") from None
        if name is None or not file:
            raise InputError(f"{flag} {word}: write it as NAME=FILE")
        # Shells leave a ~ alone after the equals sign.
        files.setdefault(name, []).append(str(Path.home() / file[2:]) if file.startswith("~/") else file)
    return files


def _metrics_files(words: Sequence[str]) -> dict[str, str]:
    files = _named_files("--metrics", words, None)
    for name, paths in files.items():
        if len(paths) > 1:
            raise InputError(f"--metrics: {name} is given {len(paths)} files; give each cluster one, as NAME=FILE")
    return {name: paths[0] for name, paths in files.items()}


def _parse_since(text: str) -> float:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"--since: {text!r} is not a time; write it like 2025-03-01T12:00:00Z") from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def _check_out(out: Path, force: bool) -> None:
    if out.exists() and not out.is_file():
        raise InputError(f"--out: {out} is not a plain file; name one, or write - to print the scenario")
    if out.exists() and not force:
        raise InputError(f"--out: {out} is already there; choose another name, or add --force to replace it")


def _write(out: Path, text: str, force: bool) -> None:
    # Another command may have written the file while this one was reading its inputs.
    _check_out(out, force)
    try:
        write_text(out, text)
    except WriteError as error:
        raise InputError(f"--out: {error}") from None


def _no_pods(request: Request) -> str:
    start = "No pod was imported, so the scenario has nothing to schedule"
    if request.workload:
        return f"{start}: everything in --workload was skipped or makes no pods; see above."
    return f"{start}; give --workload FILE, or add a workload to the scenario."


def _contents(planned: Plan) -> str:
    scenario = planned.scenario
    groups = [group for cluster in (*scenario.sources, *scenario.targets) for group in cluster.nodes]
    groups += [group for event in scenario.events for group in event.add_nodes or ()]
    nodes = sum(group.count or 1 for group in groups if not group.autoscale)
    autoscaled = sum(group.autoscale.max for group in groups if group.autoscale)
    more = f" and up to {autoscaled:,} autoscaled" if autoscaled else ""
    running = sum((group.count or 1) * (pods.count or 1) for group in groups for pods in group.running)
    return (
        f"{counted(planned.targets, 'target')}, {counted(nodes, 'node')}{more} in {counted(len(groups), 'group')}, "
        f"{counted(running, 'running pod')}, {counted(len(planned.layout.pods), 'pod')} to submit"
    )
