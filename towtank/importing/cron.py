"""CronJob and CronWorkflow: what one run makes, and the runs of one day."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import takewhile

from cronsim import CronSim, CronSimError

from towtank.importing.argo import MAX_STEPS
from towtank.importing.manifest import Manifest, Meta, Notes
from towtank.importing.shapes import Submission
from towtank.manifests.fields import Json, Section

# Time zero is a midnight. The date has no effect.
_START, _DAY = datetime.fromisoformat("2024-01-01T00:00Z"), timedelta(days=1)
_AT_MIDNIGHT = ("@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually")


class _JobTemplate(Section):
    metadata: Meta = Meta()
    spec: Json


class _Cron(Section):
    schedule: str = ""
    schedules: list[str] = []
    suspend: bool = False
    concurrency_policy: str = "Allow"
    time_zone: str = ""
    timezone: str = ""


class _CronJob(Section):
    job_template: _JobTemplate


class _CronWorkflow(Section):
    workflow_metadata: Meta = Meta()
    workflow_spec: Json


def one_run(manifest: Manifest) -> Manifest:
    """The Job or the Workflow that the schedule creates."""
    if manifest.kind == "CronJob":
        job = manifest.read(_CronJob, "spec").job_template
        own, spec = job.metadata, job.spec
    else:
        workflow = manifest.read(_CronWorkflow, "spec")
        own, spec = workflow.workflow_metadata, workflow.workflow_spec
    meta = own.model_copy(update={"name": manifest.name, "namespace": manifest.namespace})
    return Manifest(manifest.document.nested({"spec": spec}), manifest.kind.removeprefix("Cron"), meta)


def on_schedule(manifest: Manifest, run: Sequence[Submission], notes: Notes) -> Iterator[Submission]:
    """A copy of `run` for each time of day at which it starts. Raises InputError."""
    cron, subject = manifest.read(_Cron, "spec"), str(manifest)
    if not (schedules := list(filter(None, [cron.schedule, *cron.schedules]))):
        raise manifest.error(["spec", "schedule"], "is missing; add one, such as '0 3 * * *'")
    starts = sorted({start for schedule in schedules for start in _starts(manifest, schedule)})
    if cron.suspend:
        notes.warn("a suspended schedule is left out", subject)
        return
    if len(starts) * len(run) > MAX_STEPS:
        raise manifest.error(["spec", "schedule"], f"makes more than {MAX_STEPS:,} steps a day, which is the limit")
    if cron.concurrency_policy != "Allow" and len(starts) > 1:
        notes.unmodelled("concurrencyPolicy", subject, "runs may overlap")
    if (cron.time_zone or cron.timezone) not in ("", "UTC", "Etc/UTC"):
        notes.unmodelled("a schedule's time zone", subject)
    notes.warn("a schedule is imported as one day on which it runs, from midnight", subject)
    for start in starts:
        copies: dict[Submission, Submission] = {}
        for entry in run:
            copies[entry] = replace(
                entry,
                name=f"{entry.name}-{start:%H%M}",
                at=entry.at if entry.after else entry.at + (start - _START).total_seconds(),
                workflow=entry.workflow and f"{manifest.name}-{start:%H%M}/{entry.workflow}",
                after=[copies[earlier] for earlier in entry.after],
            )
        yield from copies.values()


def _starts(manifest: Manifest, schedule: str) -> Iterator[datetime]:
    """Only the minutes and the hours count, so that a weekly or monthly run is not left out."""
    written = "0 * * * *" if schedule == "@hourly" else "0 0 * * *" if schedule in _AT_MIDNIGHT else schedule
    fields = written.replace("?", "*").split()
    try:
        if len(fields) != 5:
            raise CronSimError("it needs five fields")
        CronSim(" ".join(fields), _START)
    except CronSimError as error:
        problem = f"{schedule[:80]!r} cannot be read ({error}); write it like '0 3 * * *'"
        raise manifest.error(["spec", "schedule"], problem) from None
    every_day = CronSim(f"{fields[0]} {fields[1]} * * *", _START - timedelta(seconds=1))
    return takewhile(lambda start: start < _START + _DAY, every_day)
