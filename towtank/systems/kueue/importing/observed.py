"""What became of each job, and how long it takes apart from its wait. Times here are seconds since 1970.

The Job controller gathers the changes of pods for a second before it reports them. So PodsReady and Finished are both
a second late, and the time between them is the pods' own run time. The model's controller is late in the same way, so
a job that is replayed with that run time holds its quota for as long as the real one did.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_grouped

from towtank.clusters.systems.kueue import keys
from towtank.importing.history import ObservedJob, ObservedOutcome
from towtank.importing.inventory import Inventory
from towtank.manifests.names import valid_name
from towtank.scenario.workload import team_of
from towtank.systems.kueue.importing.following import Followed, JobFacts, Run, all_followed, went_unseen
from towtank.systems.kueue.importing.workloads import Admission, DumpedWorkload

# The Job controller and Kueue's topology ungater each gather changes for this long.
BATCH_PERIOD = 1.0
_JOB_UID = keys.PREFIX + "job-uid"


@dataclass(slots=True, eq=False)
class Life:
    followed: Followed
    # It was submitted to the first cluster, and ran in the second, where a worker had this copy of it.
    home: str
    cluster: str
    copy: Followed | None
    facts: JobFacts | None
    created: float
    outcome: ObservedOutcome = "waiting"
    # These are of its last run.
    admission: Admission | None = None
    admitted: float | None = None
    ready: float | None = None
    started: float | None = None
    ran_before: float = 0.0
    ended: float | None = None
    # Nothing is known of it after this time. If it vanished between two dumps, it had gone by the next.
    seen_until: float = 0.0
    gone_by: float | None = None
    # Its pods take this long from their binding until they run.
    starts_in: float = 0.0

    @property
    def workload(self) -> DumpedWorkload:
        return self.followed.workload

    @property
    def team(self) -> str:
        return team_of(self.workload.namespace, self.workload.queue)

    @property
    def is_open(self) -> bool:
        return self.outcome in ("running", "waiting")

    @property
    def serves(self) -> bool:
        return not self.workload.pod_sets[0].shape.finishes

    @property
    def lag(self) -> float:
        """The control plane alone takes this long from an admission to PodsReady."""
        assignments = self.admission.assignments.values() if self.admission else ()
        return BATCH_PERIOD * (1 + any(each.topology for each in assignments))

    @property
    def lasted(self) -> float:
        """Its last run took this long, or the job is known to need at least this long."""
        longest_earlier = self.ran_before / max(self.workload.evictions, 1) - self.lag - self.starts_in
        if self.started is None or self.admitted is None:
            return max(longest_earlier, 0.0)
        # Where nothing reports readiness, or does so at once, the model's lag must still come out of the time held.
        ran = self.seen_until - max(self.started, self.admitted + self.lag)
        return max(ran, 0.0 if self.ended is not None else longest_earlier, 0.0)

    def observed(self, name: str, start: float, cluster_queue: str) -> ObservedJob:
        def since_start(time: float | None) -> float | None:
            return None if time is None else time - start

        workload, waited_until = self.workload, self.seen_until if self.started is None else self.started
        has_run_time = self.outcome in ("finished", "failed") and self.started is not None
        return ObservedJob(
            name=name,
            real_name=workload.job,
            namespace=workload.namespace,
            team=self.team,
            created=self.created - start,
            waited=max(waited_until - max(self.created, start) - self.ran_before, 0.0),
            outcome=self.outcome,
            admitted=since_start(self.admitted),
            started=since_start(self.started),
            ended=since_start(self.ended),
            evictions=workload.evictions,
            ran_before=self.ran_before,
            cluster=self.cluster if self.admitted is not None else "",
            cluster_queue=self.admission.cluster_queue if self.admission else cluster_queue,
            message=workload.message,
            run_time=self.lasted if has_run_time else None,
            lasted=self.lasted,
            serves=self.serves,
        )


def lives_in(clusters: Mapping[str, Inventory], end: float) -> list[Life]:
    """One for each job, in the order of their creation. MultiKueue's copies of a Workload belong to its life."""
    source = next(iter(clusters))
    followed = {name: all_followed(cluster) for name, cluster in clusters.items()}
    originals = {_key(each) for each in followed[source] if keys.ORIGIN not in each.workload.marks}
    copies: dict[tuple[str, str], list[tuple[str, Followed]]] = defaultdict(list)
    own = []
    for name, found in followed.items():
        for each in found:
            if keys.ORIGIN in each.workload.marks and _key(each) in originals:
                copies[_key(each)].append((name, each))
            elif any(pod_set.count for pod_set in each.workload.pod_sets):
                own.append((name, each))
    facts = {each.uid: each for cluster in clusters.values() for each in cluster.all(JobFacts)}
    lives = []
    for name, each in own:
        workload = each.workload
        worker, copy = _chosen_copy(workload, copies.get(_key(each), ()) if name == source else ())
        created, job = workload.created or workload.latest, facts.get(workload.marks.get(_JOB_UID, ""))
        lives.append(life := Life(each, name, worker or name, copy, job, created))
        _find_end(life, clusters[name], end)
        _find_last_run(life)
    lives.sort(key=lambda life: (life.created, life.followed.first_version))
    for name, cluster in clusters.items():
        _set_start_times([life for life in lives if life.cluster == name], cluster)
    return lives


def _key(followed: Followed) -> tuple[str, str]:
    return followed.workload.namespace, followed.workload.name


def _chosen_copy(original: DumpedWorkload, copies: Sequence[tuple[str, Followed]]) -> tuple[str, Followed | None]:
    """Of several copies that were admitted, the manager keeps the first."""
    named = valid_name(original.worker) if original.worker else ""
    admitted = [
        (each.workload.admission.at, index)
        for index, (name, each) in enumerate(copies)
        if each.workload.admission and named in ("", name) and each.workload.admission.at >= (original.evicted or 0.0)
        if each.deleted is None or original.admission
    ]
    return copies[min(admitted)[1]] if admitted else (named, None)


def _find_end(life: Life, cluster: Inventory, end: float) -> None:
    workload, life.seen_until = life.workload, end
    if workload.finished is not None:
        life.outcome, life.ended = "failed" if workload.has_failed else "finished", workload.finished
    elif not workload.active:
        life.outcome, life.ended = "deactivated", workload.evicted or workload.latest
    elif life.followed.deleted is not None:
        life.outcome, life.ended = "deleted", life.followed.deleted
    elif between := went_unseen(life.followed, cluster):
        life.outcome, (life.seen_until, life.gone_by) = "deleted", between
    if life.ended is not None:
        life.seen_until = life.ended = max(life.ended, life.created)


def _find_last_run(life: Life) -> None:
    workload, runs = life.workload, life.followed.runs
    life.ran_before, run = workload.past_execution_time, runs.get(workload.evictions) if workload.admission else None
    if life.outcome in ("deactivated", "finished") and not workload.admission:
        # The eviction has taken the admission away. Without an earlier version, all its runs are taken for one.
        run = runs.get(workload.evictions - 1)
        if run and run.admission:
            life.ran_before = max(life.ran_before - (life.seen_until - run.admission.at), 0.0)
        elif life.ran_before:
            life.admitted = life.started = max(life.seen_until - life.ran_before, life.created)
            life.ran_before = 0.0
    if not (run and run.admission):
        return
    life.admission, life.admitted, life.ready = run.admission, max(run.admission.at, life.created), run.ready
    shows_readiness = workload.shows_readiness
    if life.ready is None and life.copy and life.copy.workload.shows_readiness:
        life.ready, shows_readiness = life.copy.workload.ready, True
    # Pods may end before the controller has seen them ready, and those of a job that fails may never be.
    if life.ready is not None or not shows_readiness or life.ended is not None:
        life.started = min(max(life.ready or life.admitted, life.admitted), life.seen_until)
    if life.outcome == "waiting" and life.started is not None:
        life.outcome = "running"


def _set_start_times(lives: Sequence[Life], cluster: Inventory) -> None:
    """The time from admission to PodsReady may be the pods' own, as for pulling images, or a wait for a node.

    The replay has to predict that wait. A node comes free only when something ends, so the time since the last end is
    the pods' own. Beyond that, a job is given only as much as is usual in its team.
    """
    stops = (time for life in lives for time in (life.ended, life.workload.evicted, *_evictions(life.followed.runs)))
    freed = sorted([*filter(None, stops), *(node.created for node in cluster.nodes.values())])
    timed = {life: life.ready - life.admitted - life.lag for life in lives if life.ready and life.admitted}
    by_team: dict[str, list[float]] = defaultdict(list)
    for life, seconds in timed.items():
        by_team[life.team].append(seconds)
    # Where nodes are ordered on demand, most jobs may have waited for one, so only the quicker half counts.
    kept = {
        team: sorted(gaps)[: (len(gaps) + 1) // 2 if cluster.node_pools else None] for team, gaps in by_team.items()
    }
    usual = {team: median_grouped(gaps) for team, gaps in kept.items()}
    overall = median_grouped(usual.values()) if usual else 0.0
    for life in lives:
        time = usual.get(life.team, overall)
        if (gap := timed.get(life)) is not None and life.ready is not None:
            # An end is reported as late as a start, so it may show in the same second or in the next.
            index = bisect_right(freed, life.ready + 1)
            certain = min(gap, life.ready - freed[index - 1]) if index else gap
            # Each of the two times has lost its fraction, so the gap may be a second off.
            time = min(max(time, certain if certain > 1 and not cluster.node_pools else 0.0), gap + 1)
        elif life.started is not None:
            # Its run time was counted from its admission.
            time = 0.0
        life.starts_in = round(time, 1) if time >= 0.5 else 0.0


def _evictions(runs: Mapping[int, Run]) -> Iterator[float | None]:
    return (run.evicted for run in runs.values())
