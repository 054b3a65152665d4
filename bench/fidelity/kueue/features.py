"""Which features decided a step.

One use of a feature at a time is taken out of the case: from a job, a queue, an event or the Configuration. A step
counts for the feature if the model then begins it as the real Kueue did, and ends it otherwise. What merely follows
from an earlier difference does not count.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from bench.fidelity.draw import Data
from bench.fidelity.kueue import draw, model
from bench.fidelity.kueue.draw import FINAL_SHARE, INITIAL_SHARE, PREFERRED, REQUIRED, UNCONSTRAINED, copied
from bench.fidelity.kueue.recording import GONE, Step, configuration, manifests
from towtank.clusters.systems.kueue.keys import ADMISSION_GATED_BY

# It is given a scenario, and yields it once for each use of the feature, without that use.
Removal = Callable[[Data], Iterator[Data]]


def _each(parts: Callable[[Data], list[Data]], strip: Callable[[Data, Data], object]) -> Removal:
    """`strip` is given a copy of the scenario, and one of its parts. It changes nothing if that has no such use."""

    def removal(scenario: Data) -> Iterator[Data]:
        for index in range(len(parts(scenario))):
            copy = copied(scenario)
            strip(copy, parts(copy)[index])
            if copy != scenario:
                yield copy

    return removal


_each_job = partial(_each, lambda scenario: scenario["workload"])
_each_event = partial(_each, lambda scenario: scenario["events"])
_whole = partial(_each, lambda scenario: [configuration(scenario)])


def _each_queue(strip: Callable[[Data], object]) -> Removal:
    """It goes from the queue's spec, at the start and in every event."""

    def strip_all(scenario: Data, queue: Data) -> None:
        for each in manifests(scenario, "ClusterQueue"):
            if each["metadata"] == queue["metadata"]:
                strip(each["spec"])

    return _each(lambda scenario: manifests(scenario | {"events": []}, "ClusterQueue"), strip_all)


def _both(first: Removal, second: Removal) -> Removal:
    return lambda scenario: (each for removal in (first, second) for each in removal(scenario))


def _quotas(spec: Data) -> Iterator[tuple[tuple[str, str], Data]]:
    for group in spec.get("resourceGroups", ()):
        for flavor in group["flavors"]:
            for quota in flavor["resources"]:
                yield (flavor["name"], quota["name"]), quota


def _cohorts_quota(scenario: Data, _: Data) -> None:
    for cohort in manifests(scenario, "Cohort"):
        for _key, quota in _quotas(cohort["spec"]):
            quota.update({key: 0 for key in ("nominalQuota", "lendingLimit") if key in quota})


def _nesting(scenario: Data, _: Data) -> None:
    """All queues join the root, which gets all the cohorts' quota."""
    cohorts = manifests(scenario, "Cohort")
    if not any("parentName" in cohort["spec"] for cohort in cohorts):
        return
    total: Counter[tuple[str, str]] = Counter()
    for cohort in cohorts:
        total.update({key: quota["nominalQuota"] for key, quota in _quotas(cohort["spec"])})
    groups: list[Data] = next(
        (each["spec"]["resourceGroups"] for each in cohorts if "resourceGroups" in each["spec"]), []
    )
    flat = draw.kueue_manifest("Cohort", "flat", {"resourceGroups": groups})
    for key, quota in _quotas(flat["spec"]):
        quota.clear()
        quota.update(name=key[1], nominalQuota=total[key])
    target = scenario["targets"][0]
    target["manifests"] = [each for each in target["manifests"] if each["kind"] != "Cohort"] + [flat]
    for queue in manifests(scenario, "ClusterQueue"):
        queue["spec"]["cohortName"] = "flat"


def _classical_preemption(scenario: Data) -> Iterator[Data]:
    if "fairSharing" not in configuration(scenario):
        yield from _each_queue(lambda spec: spec.pop("preemption", None))(scenario)


def _fair_sharing(strategy: str) -> Removal:
    """It goes altogether, or one queue's weight does. It counts for a strategy only where that is the only one."""

    def removal(scenario: Data) -> Iterator[Data]:
        if configuration(scenario).get("fairSharing") == {"preemptionStrategies": [strategy]}:
            yield from _whole(lambda _, config: config.pop("fairSharing"))(scenario)
            yield from _each_queue(lambda spec: spec.pop("fairSharing", None))(scenario)

    return removal


def _admission_by_usage(scenario: Data, event: Data) -> None:
    """The queues give it up just before a job is deleted. That only changes an order, and admits nothing by itself."""
    earlier = scenario | {"events": scenario["events"][: scenario["events"].index(event)]}
    queues = {each["metadata"]["name"]: copied(each) for each in manifests(earlier, "ClusterQueue")}
    scopes = [each["spec"].pop("admissionScope", None) for each in queues.values()]
    if "delete" in event and any(scopes):
        scenario["events"].append(
            {"at": event["at"] - 0.2, "cluster": event["cluster"], "apply": list(queues.values())}
        )


def _pod_sets(scenario: Data, job: Data) -> None:
    """One pod asks for all that they did. On a topology's nodes that would differ by its size alone."""
    if "podSets" not in job or manifests(scenario, "Topology"):
        return
    pod_sets, total = job.pop("podSets"), Counter[str]()
    for each in pod_sets:
        total.update({name: amount * each["count"] for name, amount in each["requests"].items()})
    job.update({key: value for key, value in pod_sets[0].items() if key == "spec"}, gang=1, requests=dict(total))
    if "runFor" in pod_sets[0]:
        job["runFor"] = max(each["runFor"] for each in pod_sets)


def _without_pod_sets(standing: str) -> str:
    return f"{standing.partition(':')[0]} {sorted(set(re.findall(r'[^ ]+=[^ ,]+', standing)))}"


def _reclaimable(_: Data, job: Data) -> None:
    """The job lasts as long as it did, but needs all its pods to the end."""
    if "completions" in job and draw.MIN_PARALLELISM not in job.get("jobAnnotations", ()):
        job["completions"] += -job["completions"] % job["gang"]
    for each in job.get("podSets", ()):
        if "runFor" in each:
            each["runFor"] = max(other["runFor"] for other in job["podSets"])


def _event_that(applies: Callable[[Data], object]) -> Removal:
    def strip(scenario: Data, event: Data) -> None:
        # Another event that applies the same queue carries the same field, so only the first such event changes it.
        for each in event.get("apply", ()):
            earlier = manifests(
                scenario | {"events": scenario["events"][: scenario["events"].index(event)]}, each["kind"]
            )
            before = [applies(other) for other in earlier if other["metadata"]["name"] == each["metadata"]["name"]]
            if (applies(each) or None) != (before[-1] or None if before else None):
                scenario["events"].remove(event)

    return _each_event(strip)


def _is_late(manifest: Data) -> bool | None:
    return manifest["kind"] in ("ResourceFlavor", "AdmissionCheck") or None


def _late_objects(scenario: Data, _: Data) -> None:
    """What the queue lacked is there from the start. The case may have ended before the event that brings it."""
    target = scenario["targets"][0]
    scenario["events"] = [each for each in scenario["events"] if not any(map(_is_late, each.get("apply", ())))]
    present = [(each["kind"], each.get("metadata")) for each in target["manifests"]]
    if draw.LATE_FLAVOR["metadata"]["name"] in str(target["manifests"]):
        target["manifests"] += [
            each for each in (draw.LATE_FLAVOR, draw.LATE_CHECK) if (each["kind"], each["metadata"]) not in present
        ]


def _without_annotation(key: str) -> Removal:
    return _each_job(lambda _, job: job.get("jobAnnotations", {}).pop(key, None))


def _managers_turn(scenario: Data, event: Data) -> None:
    if "patch" in event:
        scenario["events"].remove(event)


def _default_queue(_: Data, job: Data) -> None:
    if "queue" not in job:
        job["namespace"] = "default"


def _unready_pods(*, provisioned: bool) -> Removal:
    """If all its pods find nodes, neither the timeouts nor a ProvisioningRequest do anything to a job."""

    def strip(scenario: Data, job: Data) -> None:
        name = job.get("queue", "default")
        (home, *_) = (
            each["spec"]["clusterQueue"]
            for each in manifests(scenario, "LocalQueue")
            if each["metadata"]["name"] == name
        )
        (queue, *_) = (each for each in manifests(scenario, "ClusterQueue") if each["metadata"]["name"] == home)
        for pods in job.get("podSets", [job]):
            selector = pods.get("spec", {}).get("nodeSelector", {})
            is_refused = selector.get(draw.ZONE) == draw.NOWHERE and draw.CAPACITY in str(queue)
            if draw.ZONE in selector and is_refused == provisioned and (provisioned or draw.CAPACITY not in str(queue)):
                selector[draw.ZONE] = draw.SAFE

    return _each_job(strip)


def _approval(spec: Data) -> None:
    if checks := spec.pop("admissionChecksStrategy", {}).get("admissionChecks"):
        others = [each for each in checks if each["name"] != draw.APPROVAL]
        spec.update({"admissionChecksStrategy": {"admissionChecks": others}} if others else {})


def _topology(key: str) -> Removal:
    """A level gives way to no constraint, and no constraint to a preference for the widest level."""

    def strip(scenario: Data, job: Data) -> None:
        for pods in job.get("podSets", [job]):
            request = pods.get("annotations", {})
            # On a flavour with a topology, a pod set that asks for nothing is unconstrained.
            if not request and key == UNCONSTRAINED and manifests(scenario, "Topology"):
                request = pods["annotations"] = {key: "true"}
            if request.pop(key, None) is None:
                continue
            request.pop(draw.POD_SET_GROUP, None)
            if key == draw.SLICE_LEVEL:
                del request[draw.SLICE_SIZE]
            elif key == UNCONSTRAINED:
                request[PREFERRED] = manifests(scenario, "Topology")[0]["spec"]["levels"][0]["nodeLabel"]
            else:
                request[UNCONSTRAINED] = "true"

    return _each_job(strip)


@dataclass(frozen=True)
class Feature:
    removal: Removal
    # It has one use in a case, so the model goes on after a difference, in case the two sides meet again.
    is_global: bool = False
    # What the removal itself changes in a job's standing is left out of the comparison.
    view: Callable[[str], str] = str


FEATURES = {
    "Nested cohorts and their limits": Feature(_whole(_nesting), is_global=True),
    "A cohort's own quota": Feature(_whole(_cohorts_quota)),
    "Classical preemption": Feature(_classical_preemption),
    f"Fair sharing with {FINAL_SHARE}": Feature(_fair_sharing(FINAL_SHARE), is_global=True),
    f"Fair sharing with {INITIAL_SHARE}": Feature(_fair_sharing(INITIAL_SHARE), is_global=True),
    "Admission fair sharing": Feature(_each_event(_admission_by_usage)),
    "flavorFungibility": Feature(_each_queue(lambda spec: spec.pop("flavorFungibility", None)), is_global=True),
    "Several pod sets": Feature(_each_job(_pod_sets), view=_without_pod_sets),
    "Reclaimable pods": Feature(_each_job(_reclaimable)),
    "Partial admission": Feature(_without_annotation(draw.MIN_PARALLELISM)),
    "Stop policies": Feature(_event_that(lambda each: each.get("spec", {}).get("stopPolicy"))),
    "namespaceSelector": Feature(
        _both(
            _each_queue(lambda spec: spec.update(namespaceSelector={})),
            _event_that(lambda each: each["metadata"].get("labels") or each["spec"].get("namespaceSelector")),
        )
    ),
    "The default LocalQueue": Feature(_each_job(_default_queue)),
    "Inactive queues": Feature(_both(_whole(_late_objects), _event_that(_is_late))),
    "The maximum execution time": Feature(_each_job(lambda _, job: job.pop("jobLabels", None))),
    "waitForPodsReady": Feature(_unready_pods(provisioned=False)),
    "Its blockAdmission": Feature(
        _whole(lambda _, config: config.get("waitForPodsReady", {}).pop("blockAdmission", None)), is_global=True
    ),
    "Required topology": Feature(_topology(REQUIRED)),
    "Preferred topology": Feature(_topology(PREFERRED)),
    "Unconstrained topology": Feature(_topology(UNCONSTRAINED)),
    "Topology slices": Feature(_topology(draw.SLICE_LEVEL)),
    "An admission check that is pending": Feature(
        _both(_each_queue(_approval), _event_that(lambda each: draw.APPROVAL in str(each.get("spec"))))
    ),
    "ProvisioningRequest": Feature(_unready_pods(provisioned=True)),
    "The preemption gate": Feature(_both(_without_annotation(ADMISSION_GATED_BY), _each_event(_managers_turn))),
}


def decided_by(feature: Feature, scenario: Data, steps: Sequence[Step]) -> set[int]:
    """The model must agree with `steps` on `scenario`, so that a difference comes from the feature alone."""
    return set(deciding(feature, scenario, steps))


def deciding(feature: Feature, scenario: Data, steps: Sequence[Step]) -> Iterator[int]:
    """The same steps, some of them twice, for a caller that may not need all the runs."""
    return (index for without in feature.removal(scenario) for index in _differences(feature, without, steps))


def _differences(feature: Feature, scenario: Data, steps: Sequence[Step]) -> Iterator[int]:
    standings: tuple[dict[str, str], dict[str, str]] = ({}, {})
    with closing(model.steps(scenario, [step.at for step in steps])) as ours:
        for index, pair in enumerate(zip(steps, ours, strict=True)):
            began_alike = standings[0] == standings[1]
            for side, step in zip(standings, pair, strict=True):
                side.update({job: feature.view(text) for job, text in step.changes.items()})
                for job in (job for job, text in step.changes.items() if text == GONE):
                    del side[job]
            if began_alike and (standings[0] != standings[1] or pair[0].evictions != pair[1].evictions):
                yield index
                if not feature.is_global:
                    return
            if pair[1].is_endless:
                return
