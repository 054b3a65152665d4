"""`make load`: starts a fleet, drives it with headless locust, prints both accounts, and stops everything."""

import math
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import grpc

from bench.agreement import Pair, against_locust, against_virtual
from bench.served import served
from towtank.actors.generated import service_pb2 as pb
from towtank.actors.generated.service_pb2_grpc import FleetStub
from towtank.analysis.figures import undone, undone_text
from towtank.analysis.reader import SavedRun
from towtank.cli.options import fresh_folder, trust_code_option, warn
from towtank.errors import InputError, RunError
from towtank.files.atomic import DRAFT_PREFIX, naming_failures
from towtank.files.output import FolderKind, OutputFolder, check_usable
from towtank.manifests.values import parse_duration
from towtank.report.waits import figure
from towtank.scenario.load import load_scenario
from towtank.serving.client import with_token

LOCUST = (sys.executable, "-m", "locust", "--headless", "--spawn-rate=1000")
_LOCUSTFILE = str(Path(__file__).with_name("locustfile.py"))
# Workers forked by the check could outlive it, and then join the real test.
_ONLY_CHECK = ("--check-flags", "--processes=0", "--loglevel=ERROR")
_PROGRESS_INTERVAL = 10.0
# Fifty healthy targets can just keep up with this rate. Flags that the user gives come later, and so count.
_FLEET, _LOAD = "idle-gpus", ("--rate=0.17", "--run-for=")
_MIX_WITH_GPUS = "--mix=ordinary=45,urgent=15,no-reservation=32,training=8"
_LOCUST_FILES = FolderKind("locust's output", index=None, files=("locust_*.csv", "locust.html"))


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--scenario", default=_FLEET, show_default=True)
@click.option("--targets", help="How many target clusters.")
@click.option("--with", "switches", multiple=True, metavar="SWITCH")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE")
@click.option("--speed", default="30", show_default=True, help="The most model seconds for each wall second.")
@click.option("--ray-address")
@click.option("--length", default="10m", show_default=True, help="How long pods arrive, in model time.")
@click.option("--drain", default="30m", show_default=True, help="How long the last pods may then take.")
@click.option("--p99", metavar="DURATION", help="Exit with status 1 unless the p99 wait is known to be at most this.")
@click.option("--out", type=click.Path(path_type=Path), help="The result folder. Locust's files go in OUT-locust.")
@click.option("--compare", is_flag=True, help="Check the folder against locust's figures and against a virtual run.")
@trust_code_option
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
def main(
    scenario: str,
    targets: str | None,
    switches: Sequence[str],
    settings: Sequence[str],
    speed: str,
    ray_address: str | None,
    length: str,
    drain: str,
    p99: str | None,
    out: Path | None,
    compare: bool,
    trust_code: bool,
    flags: Sequence[str],
) -> None:
    """Other FLAGS, such as --rate, --pattern and --mix, go to locust."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = {flag.partition("=")[0] for flag in flags}
    is_ours = not given & {"-f", "--locustfile"}
    ours = ["-f", _LOCUSTFILE, "--stop-fleet", "--length", length, "--drain", drain, *_LOAD]
    locust = [
        *LOCUST,
        *(ours if is_ours else []),
        *([_MIX_WITH_GPUS] if is_ours and scenario == _FLEET else []),
        *flags,
    ]
    fleet = [scenario, "--speed", speed, *(f"--set={pair}" for pair in settings)]
    fleet += [f"--with={name}" for written in switches for name in written.split(",")]
    fleet += [f"{flag}={value}" for flag, value in (("--targets", targets), ("--ray-address", ray_address)) if value]
    fleet += ["--trust-code"] if trust_code else []
    try:
        bound = None if p99 is None else _read_bound(p99)
        if bound is not None and is_ours and given & {"-t", "--run-time"}:
            raise InputError("--p99 judges the whole load, which --run-time would cut short; use --length")
        out = out or fresh_folder(load_scenario(scenario, trust_code=trust_code), "-load")
        if is_ours and subprocess.run([*locust, *_ONLY_CHECK], check=False).returncode:
            raise InputError("locust did not take its flags; nothing was started")
        files = Path(f"{out.resolve()}-locust")
        check_usable(files, _LOCUST_FILES)
        with served(*fleet, f"--out={out}") as service, _locust_folder(files) as draft:
            # Pods that still wait are failures to locust, and a result to us.
            locust += ["--host", service.address, "--only-summary", "--exit-code-on-error", "0"]
            status = _drive([*locust, f"--csv={draft}/locust", f"--html={draft}/locust.html"], service.address)
            click.echo(service.wait() if is_ours and not status else service.stop(), nl=False)
        if status:
            raise RunError(f"locust ended with status {status}")
        click.echo(f"Locust's CSV files and page: {files}")
        saved = SavedRun(out)
        click.echo(_samples(saved))
        if compare:
            same = _show("locust", against_locust(out, files / "locust_stats.csv"), "within locust's rounding")
            _show("virtual", against_virtual(out), "within 10%")
            if not same:
                raise RunError("locust's figures are not the result folder's")
        if bound is not None and not _judge(saved, bound):
            sys.exit(1)
    except (InputError, RunError, KeyboardInterrupt) as error:
        click.echo(f"load: {str(error) or 'interrupted'}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 3)


def _read_bound(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise InputError(f"--p99: {error}") from None


def _samples(run: SavedRun) -> str:
    """A percentile rests on the pods at or above it, and says little if those are few."""
    pods = sum(pod.refused is None for pod in run.pods.values())
    above = [f"p{rank} {pods - math.ceil(pods * rank / 100) + bool(pods):,}" for rank in (50, 90, 95, 99)]
    return f"Each percentile is of {pods:,} pods. At or above it: {', '.join(above)}."


def _judge(run: SavedRun, bound: float) -> bool:
    summary = run.summary
    problems = {
        "no pod was submitted": not summary["work"]["submitted"],
        f"work is undone ({undone_text(summary['work'])})": undone(summary["work"]),
        "the run is not trusted": not summary["live"]["trusted"],
        "it is too long": summary["wait"]["p99"] > bound,
    }
    failures = [problem for problem, present in problems.items() if present]
    verdict = f"FAILED, because {' and '.join(failures)}" if failures else "passed"
    click.echo(f"p99 wait {figure(summary, 'wait', 'p99')} s, against a bound of {bound:g} s: {verdict}")
    return not failures


@contextmanager
def _locust_folder(path: Path) -> Iterator[Path]:
    """Locust rewrites its files in place, so it gets a draft folder. They are moved out of that once it has ended."""
    with OutputFolder(path, _LOCUST_FILES) as folder:
        folder.clear()
        draft = path / f"{DRAFT_PREFIX}locust"
        with naming_failures(path):
            draft.mkdir()
        try:
            yield draft
        finally:
            with naming_failures(path):
                for file in list(draft.iterdir()):
                    # A file that a full disk or a kill cut short lacks its last line end or closing tag.
                    if file.read_bytes().endswith((b"\n", b"</html>")):
                        file.replace(path / file.name)
                    else:
                        warn(f"locust did not finish writing {path / file.name}, so it is left out")
                shutil.rmtree(draft)


def _drive(command: list[str], address: str) -> int:
    # Locust prints its tables as log lines, and reads keys from a terminal.
    with (
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT) as locust,
        grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        try:
            while True:
                try:
                    return locust.wait(_PROGRESS_INTERVAL)
                except subprocess.TimeoutExpired:
                    _progress(FleetStub(with_token(channel)))
        finally:
            locust.terminate()


def _progress(stub: FleetStub) -> None:
    try:
        stats = stub.GetStats(pb.GetStatsRequest(), timeout=_PROGRESS_INTERVAL)
    except grpc.RpcError:
        # The fleet has stopped, and locust is about to say so.
        return
    click.echo(f"{stats.now:,.0f} s: {stats.pods.created:,} submitted, {stats.pods.pending:,} waiting", err=True)


def _show(other: str, pairs: Iterable[Pair], rule: str) -> bool:
    pairs = list(pairs)
    click.echo(f"\n{'':<40}{'folder':>10}{other:>10}")
    for pair in pairs:
        click.echo(f"{pair.what:<40}{pair.served:>10.5g}{pair.other:>10.5g}{'' if pair.agrees else '  differs'}")
    click.echo(f"{sum(pair.agrees for pair in pairs)} of {len(pairs)} agree {rule}")
    return all(pair.agrees for pair in pairs)


if __name__ == "__main__":
    main()
