"""Adds the writes of Kubernetes clients to a served run's scenario, or marks it as one that cannot be replayed."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from towtank.clusters.kube.objects import Job, Object, Pod, PriorityClass
from towtank.errors import InputError
from towtank.kubeapi.submissions import submitted_template
from towtank.kubeapi.transcript import ClientWrite
from towtank.manifests.fields import first_problem
from towtank.scenario.events import Event
from towtank.scenario.extending import SECTIONS
from towtank.scenario.fleet import Plan, needs_of, plan
from towtank.scenario.model import Scenario
from towtank.serving.rewriting import as_entry, as_events

# An object's cluster, kind and key.
Identity = tuple[str, str, str]

_MOST_REASONS = 20


def identity(cluster: str, thing: Object) -> Identity:
    return cluster, type(thing).__name__, thing.key


def with_writes(
    scenario: Scenario, served: Plan, writes: Sequence[ClientWrite], created: Mapping[Identity, float]
) -> Scenario:
    """`served` is the plan that ran, and `created` says when its events and the gRPC service created objects."""
    workload, reasons = list(scenario.workload), []
    events: list[tuple[ClientWrite, Event]] = []
    created = dict(created)
    for write in writes:
        try:
            if write.before is None and isinstance(write.after, Pod | Job):
                workload.append(as_entry(write, write.after, served))
            else:
                events += [(write, event) for event in as_events(write, served)]
        except ValueError as error:
            reasons.append(
                f"{_told(write)}, and {first_problem(error) if isinstance(error, ValidationError) else error}"
            )
        if write.before is None and write.after is not None:
            key = identity(write.cluster, write.after)
            created[key] = min(write.at, created.get(key, write.at))
    whole = scenario.model_copy(update={"workload": workload, "events": [*scenario.events, *(e for _, e in events)]})
    try:
        early = _first_objects(plan(whole.model_copy(update={name: [] for name in SECTIONS}))) - _first_objects(served)
    except InputError as error:
        early = set()
        reasons.append(f"what clients wrote makes no valid scenario: {error}")
    # A scenario's source has from the start what its pods refer to, so that must not be created a second time.
    reasons += _needed_too_soon(writes, early, created)
    kept = list(scenario.events)
    for write, event in events:
        if event.create is not None and write.after is not None and identity(write.cluster, write.after) in early:
            early.remove(identity(write.cluster, write.after))
        else:
            kept.append(event)
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"{len(reasons) - _MOST_REASONS:,} more writes cannot be repeated"]
    return whole.model_copy(update={"events": kept, "incomplete": reasons})


def _first_objects(planned: Plan) -> set[Identity]:
    return {identity(cluster.name, thing) for cluster in planned.fleet.clusters for thing in cluster.objects}


def _needed_too_soon(
    writes: Sequence[ClientWrite], early: set[Identity], created: Mapping[Identity, float]
) -> list[str]:
    """Why the objects that only a replay would start with would change what happens."""
    reasons = [
        f"{cluster} never had the {kind} {key}, which a replay would supply"
        for cluster, kind, key in sorted(early - created.keys())
    ]
    for write in writes:
        if write.before is None and isinstance(thing := write.after, Pod | Job):
            template = submitted_template(thing, in_source=True)
            needs = [*needs_of(template), PriorityClass(name=template.spec.priority_class)]
            needed = [identity(write.cluster, each) for each in needs]
            reasons += [
                f"{_told(write)} before its {key[1]} {key[2]} existed, which a replay would supply from the start"
                for key in needed
                if key in early and created.get(key, 0.0) > write.at
            ]
    return reasons


def _told(write: ClientWrite) -> str:
    thing = write.before or write.after
    assert thing is not None
    did = "created" if write.before is None else "deleted" if write.after is None else "changed"
    return f"at {write.at:.1f} s a client {did} the {type(thing).__name__} {thing.name} in {write.cluster}"
