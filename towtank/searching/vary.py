"""Makes a scenario of one seed: other timings, and troubles aimed at the moments when pods are under way."""

from dataclasses import dataclass
from random import Random

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.scenario.budget import TROUBLE_KINDS, SearchBudget
from towtank.scenario.events import Event
from towtank.scenario.fleet import Plan, plan
from towtank.scenario.model import Scenario
from towtank.scenario.tuning import SETTINGS, build_settings
from towtank.scenario.values import format_duration
from towtank.searching.troubles import MENU, Data, Scene, spread

# Informers may take a minute to recover from a fault, and a leftover is an orphan only a minute after that.
_SETTLE = 150.0
# By setting, how many times slower a seed may make it.
_SLOWER = {"read-time": 8.0, "write-time": 8.0, "watch-lag": 80.0}
_FARTHEST = 0.2
_TRIES_FOR_EACH = 20


@dataclass(frozen=True)
class Moment:
    """When a pod arrived in the scenario as written, how long it waited, and where it went."""

    pod: str
    created: float
    waited: float
    cluster: str


@dataclass(frozen=True)
class Subject:
    """The scenario to search, and what one plain run of it has shown."""

    scenario: Scenario
    moments: tuple[Moment, ...]

    @property
    def budget(self) -> SearchBudget:
        return self.scenario.search or SearchBudget()


def variant(subject: Subject, seed: int) -> Scenario:
    """It depends on nothing but its arguments."""
    random, budget = Random(f"search {seed}"), subject.budget
    scenario = subject.scenario.changed(seed=seed)
    if budget.timing:
        scenario = _retimed(scenario, random)
    planned = plan(scenario)
    moments = _moments(subject, planned)
    added = [Event.model_validate(event) for event in _troubles(planned, budget, moments, random)]
    events = sorted([*(each for each in scenario.events if each.at <= scenario.until), *added], key=lambda e: e.at)
    ends = [*(each.at + (each.length or 0) for each in events), *(each.created + each.waited for each in moments)]
    settle = format_duration(max(_SETTLE, planned.fleet.settings.settle))
    return scenario.model_copy(
        update={
            "events": events,
            "until": float(round(max(ends) + max(_SETTLE, budget.recovery))),
            "settings": scenario.settings | {"settle": settle},
            "search": None,
        }
    )


def _retimed(scenario: Scenario, random: Random) -> Scenario:
    """The seed itself moves every timer's phase and every call's jitter."""
    settings, written = build_settings(scenario.settings), dict(scenario.settings)
    for key, slower in _SLOWER.items():
        if random.random() < 0.4:
            seconds = getattr(settings, SETTINGS[key].name) * spread(random, 0.5, slower)
            written[key] = format_duration(max(0.001, round(seconds, 3)))
    targets = [
        target.model_copy(update={"latency": round((target.latency or 0) + spread(random, 0.002, _FARTHEST), 3)})
        if random.random() < 0.4
        else target
        for target in scenario.targets
    ]
    return scenario.model_copy(update={"settings": written, "targets": targets})


def _moments(subject: Subject, planned: Plan) -> list[Moment]:
    """Random arrivals move with the seed. Those that wait for other pods are known only from the plain run."""
    seen, moments = {moment.pod: moment for moment in subject.moments}, []
    for group in planned.fleet.workload:
        reacts = group.after or group.parallelism or group.ordered
        for arrival in group.arrivals:
            known = seen.get(arrival.name)
            if reacts:
                moments += [known] if known else []
            elif arrival.at <= planned.scenario.until:
                moments.append(Moment(arrival.name, arrival.at, *((known.waited, known.cluster) if known else (0, ""))))
    return moments or [Moment("", 0.0, 0.0, "")]


def _troubles(planned: Plan, budget: SearchBudget, moments: list[Moment], random: Random) -> list[Data]:
    """A race needs its causes close together, so most of a seed's troubles gather round one pod and one cluster."""
    if not budget.events:
        return []
    allowed = {name for each in budget.clusters for name in planned.layout.clusters_of(each, [])}
    clusters = [cluster for cluster in planned.fleet.clusters if not allowed or cluster.name in allowed]
    kinds = [kind for kind in TROUBLE_KINDS if kind in (budget.kinds or TROUBLE_KINDS)]
    # Half of the seeds keep to a few kinds, which lets those pile up.
    if random.random() < 0.5:
        kinds = random.sample(kinds, min(len(kinds), 4))
    weights = [MENU[kind][1] for kind in kinds]

    focus = random.choice(moments)
    home = _cluster_for(focus, clusters, random)
    troubles: list[list[Data]] = []
    wanted, last_end = random.randint(1, budget.events), None
    for _ in range(wanted * _TRIES_FOR_EACH):
        moment = focus if random.random() < 0.8 else random.choice(moments)
        cluster = home if random.random() < 0.4 else _cluster_for(moment, clusters, random)
        group = planned.layout.clusters[cluster.name][0].name
        whole = random.random() < 0.2 and (not allowed or allowed >= set(planned.layout.groups[group]))
        at = round(max(0.0, _time(moment, last_end, random)), 3)
        longest = budget.longest
        length = round(random.uniform(1, longest) if random.random() < 0.6 else spread(random, 0.5, longest), 1)
        scene = Scene(planned, random, cluster, group if whole else cluster.name, moment.pod, at, min(length, longest))
        if events := MENU[random.choices(kinds, weights)[0]][0](scene):
            troubles.append(events)
            last_end = at + length
        if len(troubles) == wanted:
            break
    return [event for events in troubles for event in events]


def _cluster_for(moment: Moment, clusters: list[ClusterSpec], random: Random) -> ClusterSpec:
    """However wide the fleet, the sources and the pod's likely target get their share."""
    sources = [cluster for cluster in clusters if cluster.is_source]
    likely = [cluster for cluster in clusters if cluster.name == moment.cluster]
    others = [cluster for cluster in clusters if cluster.is_target]
    return random.choice(random.choices((sources, likely, others), (3, 2, 5))[0] or clusters)


def _time(moment: Moment, last_end: float | None, random: Random) -> float:
    """Just before the pod, in the midst of its scheduling, later, or as the last trouble ends."""
    match random.choices(("before", "midst", "later", "recovery"), (3, 4, 2, 2))[0]:
        case "before":
            return moment.created - spread(random, 0.01, 5.0)
        case "midst":
            return moment.created + random.uniform(0, moment.waited) + spread(random, 0.005, 1.0)
        case "recovery" if last_end is not None:
            return last_end + random.choice((-1, 1)) * spread(random, 0.01, 5.0)
    return moment.created + moment.waited + spread(random, 0.5, 45.0)
