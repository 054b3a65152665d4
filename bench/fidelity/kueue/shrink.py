"""Makes a disagreement small.

Each smaller case is played on the real Kueue again, since nothing else can tell whether it still disagrees. A round
plays all its candidates side by side, so it costs time for one play only.
"""

from collections.abc import Callable, Iterator, Sequence

from bench.fidelity.draw import Data
from bench.fidelity.kueue import model
from bench.fidelity.kueue.draw import copied
from bench.fidelity.kueue.recording import Recording, manifests

_ROUNDS = 4
_CANDIDATES = 12
Removal = Callable[[Data], Data]
Player = Callable[[Sequence[Data]], list[Recording]]


def cut_short(recording: Recording, verdict: model.Verdict) -> Recording:
    """It ends with the step that went otherwise. That needs no new play."""
    assert verdict.difference is not None
    steps = recording.steps[: verdict.difference[0] + 1]
    until, scenario = steps[-1].at, recording.scenario
    kept = {key: [each for each in scenario[key] if each["at"] < until] for key in ("workload", "events")}
    return Recording(scenario | kept | {"until": until}, steps)


def shrink(found: Recording, play: Player, tries: int = model.TRIES) -> Recording:
    """`found` ends with its disagreement, and so does the result."""
    for _ in range(_ROUNDS):
        played = play(candidates) if (candidates := _candidates(found)) else []
        # To rule out a tie takes many runs, so the smallest are judged first, and only until one disagrees.
        verdicts = ((each, model.judge(each, tries)) for each in sorted(played, key=_size))
        if (smaller := next((cut_short(*each) for each in verdicts if each[1].difference), None)) is None:
            break
        found = smaller
    return found


def _size(recording: Recording) -> int:
    return len(str(recording.scenario))


def _candidates(found: Recording) -> list[Data]:
    """Parts go one after another for as long as the model's last step stays as it is, which is a good guess that the
    real one does too. The first candidates lack the most."""
    scenario, wrong = found.scenario, _last_step(found.scenario, found)
    chain, harmless, others = [], [], []
    for removal in _removals(found.scenario):
        if (smaller := _without(scenario, [removal])) == scenario:
            continue
        if smaller["workload"] and _last_step(smaller, found) == wrong:
            chain.append(scenario := smaller)
            harmless.append(removal)
        else:
            others.append(_without(found.scenario, [removal]))
    # The guess fails for a part that only the real Kueue acts on, such as a policy that the model has overlooked.
    all_but_one = [_without(found.scenario, [each for each in harmless if each is not kept]) for kept in harmless]
    stride = -len(chain) * 2 // _CANDIDATES or -1
    distinct = {str(each): each for each in (*chain[::stride], *all_but_one[::-1], *others)}
    return [each for each in distinct.values() if each["workload"] and each != found.scenario][:_CANDIDATES]


def _without(scenario: Data, removals: Sequence[Removal]) -> Data:
    for removal in removals:
        scenario = _pruned(removal(copied(scenario)))
    return scenario


def _last_step(scenario: Data, found: Recording) -> object:
    """With it goes what the jobs that the real step changed had held before, since the model's may not touch them."""
    *earlier, last = model.steps(scenario, [step.at for step in found.steps[-2:]])
    return last, [step.changes.get(job) for step in earlier for job in found.steps[-1].changes]


def _removals(scenario: Data) -> Iterator[Removal]:
    def without_job(name: str) -> Removal:
        return lambda case: (
            case
            | {
                "workload": [job for job in case["workload"] if job["name"] != name],
                "events": [event for event in case["events"] if event.get("delete", {}).get("name") != name],
            }
        )

    def without_event(at: float) -> Removal:
        return lambda case: case | {"events": [event for event in case["events"] if event["at"] != at]}

    def without_field(name: str, key: str) -> Removal:
        def remove(case: Data) -> Data:
            for each in (*case["workload"], *manifests(case, "ClusterQueue")):
                if each.get("metadata", each)["name"] == name:
                    (each["spec"] if "kind" in each else each).pop(key, None)
            return case

        return remove

    def without_queue_or_cohort(name: str) -> Removal:
        def remove(case: Data) -> Data:
            is_named = any(each["spec"]["clusterQueue"] == name for each in manifests(case, "LocalQueue"))
            target = case["targets"][0]
            if not is_named and f"'{name}'" not in str(case["events"]):
                target["manifests"] = [each for each in target["manifests"] if each.get("metadata") != {"name": name}]
            return case

        return remove

    yield from (without_job(job["name"]) for job in reversed(scenario["workload"]))
    yield from (without_event(event["at"]) for event in reversed(scenario["events"]) if "addNodes" not in event)
    for queue in manifests(scenario | {"events": []}, "ClusterQueue"):
        yield without_queue_or_cohort(name := queue["metadata"]["name"])
        yield from (without_field(name, key) for key in _QUEUE_FIELDS if key in queue["spec"])
    # A cohort that is still named then has no quota and no parent.
    yield from (without_queue_or_cohort(cohort["metadata"]["name"]) for cohort in manifests(scenario, "Cohort"))
    for job in scenario["workload"]:
        yield from (without_field(job["name"], key) for key in _JOB_FIELDS if key in job)


_QUEUE_FIELDS = ("preemption", "flavorFungibility", "fairSharing", "queueingStrategy", "admissionChecksStrategy")
_JOB_FIELDS = ("jobAnnotations", "jobLabels", "completions", "annotations")


def _pruned(scenario: Data) -> Data:
    """A LocalQueue that no job or event names can change nothing."""
    named = [job.get("queue", "default") for job in scenario["workload"]]
    named += [each["metadata"]["name"] for event in scenario["events"] for each in event.get("apply", ())]
    target = scenario["targets"][0]
    kept = [each for each in target["manifests"] if each["kind"] != "LocalQueue" or each["metadata"]["name"] in named]
    return scenario | {"targets": [target | {"manifests": kept}]}
