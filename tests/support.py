"""Short ways to write and run a scenario in a test."""

from pathlib import Path

from towtank.files.documents import parse_documents
from towtank.running.session import RayOptions, Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.load import load_scenario
from towtank.scenario.model import Scenario

RECORDINGS = Path(__file__).parent / "recordings"


def scenario(source):
    """From YAML text without its apiVersion line, a path, or a built-in name."""
    if isinstance(source, str) and ":" in source:
        [document] = parse_documents(source, "test.yaml")
        return Scenario.parse({"apiVersion": "towtank/v1", **document.data}, document)
    return source if isinstance(source, Scenario) else load_scenario(source)


def run(source, *, engine="virtual", speed=1.0, shards=None, out=None, **changes):
    """`changes` are those of `Scenario.changed`. The event log is in `run.records`."""
    planned = plan(scenario(source).changed(**changes))
    return complete(Session(planned, engine, ray=RayOptions(speed, None, shards), out=out, keep_records=True))


def records(run, kind, /, **fields):
    return [
        record
        for record in run.records
        if isinstance(record, kind) and all(getattr(record, name) == value for name, value in fields.items())
    ]


def checks_of(run):
    return {finding.check for finding in run.findings}
