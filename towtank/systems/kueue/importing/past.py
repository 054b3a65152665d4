"""Puts a history's jobs into its scenarios.

Each Workload is put back as it stood at time zero, and one that came later as if it were pending then. `dumps` makes
entries of them as for any import. Each entry then gets its arrival and its run time.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from towtank.clusters.kube.objects.job import BATCH_JOB
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.queues import LocalQueue, WorkloadPriorityClass
from towtank.errors import InputError
from towtank.importing.history import History
from towtank.importing.inventory import Inventory
from towtank.importing.manifest import Notes
from towtank.importing.run_times import RunTimes, around, as_quantiles
from towtank.importing.shapes import Submission
from towtank.importing.system import Fleet
from towtank.manifests.fields import Json, dig, present
from towtank.manifests.names import valid_name
from towtank.scenario.workload import team_of
from towtank.systems.kueue.importing import completeness
from towtank.systems.kueue.importing.following import JobFacts, extents
from towtank.systems.kueue.importing.impossible import impossible_admissions
from towtank.systems.kueue.importing.jobs import queue_of
from towtank.systems.kueue.importing.observed import BATCH_PERIOD, Life, lives_in
from towtank.systems.kueue.importing.setup import KueueObject, Setup
from towtank.systems.kueue.importing.workloads import Admission, Assignment, DumpedWorkload


class KueuePast:
    is_incident = False

    def __init__(self, clusters: Mapping[str, Inventory], since: float | None) -> None:
        """Raises InputError."""
        self._clusters = clusters
        self._setups = {name: Setup(cluster, Inventory(), Notes()) for name, cluster in clusters.items()}
        dumps = (each.latest for cluster in clusters.values() for each in extents(cluster).values())
        self._end = max([*dumps, *(cluster.latest for cluster in clusters.values())])
        self._lives = lives_in(clusters, self._end)
        completeness.check(clusters, self._setups, self._lives)
        self._start = self._lives[0].created if since is None else math.floor(since)
        self._window = [life for life in self._lives if life.seen_until >= self._start and not _never_queued(life)]
        self._window = [life for life in self._window if life.ended != self._start or life.created == self._start]
        if self._start > self._end or not self._window:
            first, last = (completeness.as_time(time) for time in (self._lives[0].created, self._end))
            raise InputError(f"--since: no job ran or waited after that; the files go from {first} to {last}")
        self._run_times = RunTimes(life.observed("", self._start, "") for life in self._lives)
        # An entry is known by the place of its job among the lives.
        self._by_uid = {str(index): life for index, life in enumerate(self._lives)}
        self._names: dict[Life, str] = {}
        self._arrivals = dict(_arrivals(self._window))

    def rewind(self, fleet: Fleet) -> None:
        fleet.now = self._start if fleet.stage == "past" else self._end
        wanted = {life for life in self._window if fleet.stage == "past" or life.is_open}
        setups = {name: Setup(cluster, Inventory(), Notes()) for name, cluster in fleet.clusters.items()}
        for name, cluster in fleet.clusters.items():
            cluster.controllers = {key: each for key, each in cluster.controllers.items() if key[0] != "Job"}
            cluster.objects = {key: each for key, each in cluster.objects.items() if not isinstance(each, JobFacts)}
            self._set_consumed(cluster, self._setups.get(name) if fleet.stage == "present" else None)
        latest = {(life.workload.namespace, life.workload.name): life for life in self._lives}
        for uid, life in self._by_uid.items():
            name = life.workload.name + (
                "" if latest[life.workload.namespace, life.workload.name] is life else f"-{uid}"
            )
            # A job that is left out counts as finished, so that its pods are still known for its own.
            state = _state(life, fleet) if life in wanted else {"finished": fleet.now}
            priority = self._priority(life, fleet, setups[life.home])
            workload = replace(life.workload, uid=uid, name=name, priority=priority, latest=fleet.now, **state)
            fleet.clusters[life.home].objects["Workload", workload.namespace, uid] = workload
            if life in wanted and (copy := _copy_on_worker(life, workload, fleet, setups)):
                fleet.clusters[life.cluster].objects["Workload", workload.namespace, uid] = copy

    def set_times(self, fleet: Fleet) -> None:
        taken = set(self._names.values())
        for entry in fleet.submissions:
            if (life := self._by_uid.get(entry.uid)) is None:
                entry.name += "-new" if valid_name(entry.name) in taken else ""
                if entry.shape.finishes:
                    entry.drawn = as_quantiles(self._run_times.of(team_of(entry.shape.namespace, queue_of(entry))))
                continue
            entry.name = self._names.get(life, entry.name)
            entry.reshape(lambda shape: replace(shape, deadline=None) if shape.deadline else shape)
            self._keep_class(entry, life, fleet)
            self._set_run_time(entry, life, fleet.now)
            if life.created >= fleet.now and fleet.stage == "past":
                at, entry.at_within = self._arrivals[life]
                entry.at, entry.queued_since = at - fleet.now, None
            if life.ended is not None and life.started is None:
                entry.deleted_at = max(life.ended + 0.5, life.created + 1) - fleet.now

    def history(self, fleet: Fleet, clusters: Mapping[str, str]) -> History:
        self._names = {self._by_uid[entry.uid]: entry.name for entry in fleet.submissions if entry.uid}
        jobs = []
        for life in self._window:
            local = self._setups[life.home].get(LocalQueue, life.workload.queue, life.workload.namespace)
            jobs.append(life.observed(self._names[life], self._start, local.cluster_queue if local else ""))
        limits = completeness.limits(self._clusters, self._setups, self._lives, self._start, self._run_times)
        impossible = impossible_admissions(self._window, self._setups, self._start)
        return History(self._start, self._end - self._start, jobs, list(limits), impossible)

    def _set_consumed(self, cluster: Inventory, dumped: Setup | None) -> None:
        """A LocalQueue's past usage is that of the history's end, and outlasts a change of the queue."""
        for key, each in cluster.objects.items():
            if isinstance(each, KueueObject) and isinstance(each.thing, LocalQueue):
                known = dumped.objects.get(key) if dumped else None
                written = {name: part for name, part in each.written.items() if name != "status"}
                cluster.objects[key] = replace(
                    each, written=written | present(status=dig(known and known.written, "status"))
                )

    def _priority(self, life: Life, fleet: Fleet, setup: Setup) -> int | None:
        """A job follows its class if the edits have given that another value."""
        workload = life.workload
        if name := workload.priority_class:
            old, new = (each.get(WorkloadPriorityClass, name) for each in (self._setups[life.home], setup))
            return new.value if new and (old is None or old.value != new.value) else workload.priority
        name = next(filter(None, (each.shape.spec.get("priorityClassName") for each in workload.pod_sets)), "")
        before, after = (each[life.home].classes.get(name) for each in (self._clusters, fleet.clusters))
        return after.value if after and (before is None or before.value != after.value) else workload.priority

    def _keep_class(self, entry: Submission, life: Life, fleet: Fleet) -> None:
        """A job whose class has been deleted gets no Workload, unless it had one by then."""
        key = ("WorkloadPriorityClass", "default", life.workload.priority_class)
        is_gone = key in self._clusters[life.home].objects and key not in fleet.clusters[life.home].objects
        if is_gone and life.created >= fleet.now and fleet.stage == "past":
            entry.workload_priority, entry.job_labels[keys.PRIORITY_CLASS] = None, key[2]

    def _set_run_time(self, entry: Submission, life: Life, now: float) -> None:
        is_known, runs = life.started is not None and life.ended is not None, entry.admitted_ago is not None
        # A job that runs at time zero has its start behind it, and counts from its admission.
        lead = 0.0
        if runs and entry.admitted_ago is not None:
            is_last_run = life.admitted is not None and life.admitted <= now
            until = now + life.starts_in + life.lag if life.started is None else life.started
            lead = max(until - (life.admitted or now), life.lag) - BATCH_PERIOD if is_last_run else life.starts_in
        else:
            entry.starts_in = life.starts_in
        turns = _set_turns(entry, life) if is_known and not runs else 1
        if turns == 1 and not (is_known and not runs) and keys.MIN_PARALLELISM in entry.job_annotations:
            # The time is that of the whole job, however many pods it has.
            entry.job_annotations[keys.COMPLETIONS_EQUAL_PARALLELISM] = "true"
        if life.facts and (life.is_open or life.outcome == "finished"):
            entry.deadline = life.facts.deadline
        if is_known:
            between = (turns - 1) * (life.lag + life.starts_in)
            entry.drawn = around(lead + (life.lasted - between) / turns, turns)
        elif not life.serves or life.gone_by is not None:
            times = self._run_times.of(life.team, life.lasted)
            if life.gone_by is not None:
                most = max(life.gone_by - (life.seen_until if life.started is None else life.started), life.lasted)
                times = [min(time, most) for time in times]
            entry.drawn = as_quantiles([lead + time for time in times])


def _never_queued(life: Life) -> bool:
    return life.outcome == "deactivated" and life.ended == life.created and life.admitted is None


def _arrivals(lives: list[Life]) -> Iterator[tuple[Life, tuple[float, float]]]:
    """The earliest time of each arrival, and how much later it may be.

    Those whose order a watch stream shows get a part of their second each. Any other may come at any time in it.
    """
    ordered = Counter((life.home, life.created) for life in lives if life.followed.first_version)
    placed: Counter[tuple[str, float]] = Counter()
    for life in lives:
        if life.followed.first_version:
            part = 1 / ordered[second := (life.home, life.created)]
            yield life, (life.created + placed[second] * part, part)
            placed[second] += 1
        else:
            yield life, (life.created, 1.0)


def _state(life: Life, fleet: Fleet) -> Json:
    """The fields in which the Workload differed at time zero from its latest version."""
    if fleet.stage == "present":
        return {}
    workload, was_admitted = life.workload, life.admitted is not None
    # The run time of a job that was stopped has its limit in it already.
    keeps_limit = life.is_open or life.outcome == "finished"
    return {
        "admission": _admission_at(life, fleet.now),
        "ready": life.ready if life.ready is not None and life.ready <= fleet.now else None,
        "marks": {
            key: text for key, text in workload.marks.items() if not (was_admitted and key == keys.ADMISSION_GATED_BY)
        },
        "max_execution_time": workload.max_execution_time if keeps_limit else None,
        "active": True,
        "past_execution_time": 0,
        "reclaimable": {},
        **dict.fromkeys(("finished", "lost_place", "requeue_at")),
    }


def _admission_at(life: Life, time: float) -> Admission | None:
    if life.admitted is not None and life.admitted < time:
        return life.admission
    runs = life.followed.runs.values()
    return next((run.admission for run in runs if run.admission and run.admission.at < time < (run.evicted or 0)), None)


def _copy_on_worker(
    life: Life, original: DumpedWorkload, fleet: Fleet, setups: Mapping[str, Setup]
) -> DumpedWorkload | None:
    """The copy that ran at time zero. MultiKueue deletes it when the job ends, so it may have to be made up."""
    known = life.copy.workload.admission if life.copy else None
    runs = original.admission or (fleet.stage == "present" and known)
    if life.cluster == life.home or life.cluster not in setups or not runs:
        return None
    queue = setups[life.cluster].queue_behind(original.namespace, original.queue)
    if known is None and original.admission and queue:
        offered = {name: flavor.name for flavor in reversed(queue.all_flavors) for name in flavor.quota}
        same = {flavor.name for flavor in queue.all_flavors}
        assignments = {
            pod_set: Assignment(
                each.count,
                {
                    name: used if used in same else offered[name]
                    for name, used in each.flavors.items()
                    if name in offered
                },
                None,
            )
            for pod_set, each in original.admission.assignments.items()
        }
        known = Admission(queue.name, original.admission.at, assignments)
    return replace(original, admission=known, marks=original.marks | {keys.ORIGIN: ""}) if known else None


def _set_turns(entry: Submission, life: Life) -> int:
    """Give a batch Job its completions. Returns in how many turns its pods ran."""
    if entry.framework != BATCH_JOB or not entry.gang or life.admission is None:
        return 1
    admitted = next((each.count for each in life.admission.assignments.values()), None) or entry.gang
    completions = life.facts.completions if life.facts else entry.gang
    # A job that was stopped did not get through its turns.
    if completions is None or life.outcome != "finished":
        if keys.MIN_PARALLELISM in entry.job_annotations:
            entry.job_annotations[keys.COMPLETIONS_EQUAL_PARALLELISM] = "true"
        return 1
    turns = math.ceil(max(completions, entry.gang) / admitted)
    if life.lasted < (turns - 1) * (life.lag + life.starts_in):
        # The model could not get through so many turns in the time that they took.
        return 1
    entry.completions = completions if completions > entry.gang else None
    return turns
