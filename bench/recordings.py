"""How many seeds agree with each recording of Admiralty, by the rule in tests/recordings/README.md.

python -m bench.recordings [FOLDER] [--seeds N]
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import towtank
from bench.seed_count import agreement_command

RECORDINGS = Path(__file__).parents[1] / "tests" / "recordings" / "admiralty"


def replay(path: Path, seed: int, with_: Sequence[str] = ()) -> tuple[dict[str, Any], towtank.Run]:
    """What the real programs did on a scenario, and a run of the model that has the same uptime."""
    recording = json.loads(path.with_suffix(".json").read_text())
    # A recording of a patched build names the switch that stands for the patch.
    with_ = [*recording.get("with", ()), *with_]
    run = towtank.run(path, seed=seed, with_=with_, settings={"uptime": recording["uptime"]}, keep_log=False)
    return recording["pods"], run


def differences(recorded: dict[str, Any], run: towtank.Run) -> list[str]:
    """Empty if the run agrees."""
    found = []
    for name, real in recorded.items():
        pod = run.pod(name)
        ours = (pod.scheduled is not None, pod.attempts, pod.binds)
        theirs = (real["scheduled"] is not None, len(real["attempts"]), len(real["binds"]))
        if ours != theirs:
            found.append(f"{name}: (scheduled, attempts, binds) is {ours}, and was {theirs}")
    model, reality = run.pods.values(), recorded.values()
    found += _wait_differences(
        "scheduled",
        [pod.scheduled - pod.created for pod in model if pod.scheduled is not None],
        [pod["scheduled"] - pod["created"] for pod in reality if pod["scheduled"] is not None],
    )
    found += _wait_differences(
        "the first bind",
        [pod.first_bind - pod.created for pod in model if pod.first_bind is not None],
        [pod["binds"][0]["at"] - pod["created"] for pod in reality if pod["binds"]],
    )
    return found


def _wait_differences(until: str, model: list[float], reality: list[float]) -> Iterable[str]:
    for measure in (median, max) if model and reality else ():
        ours, theirs = measure(model), measure(reality)
        if abs(ours - theirs) > max(0.1 * theirs, 1.5):
            yield f"the {measure.__name__} wait to {until} is {ours:.1f} s, and was {theirs:.1f} s"


def disagreements(path: Path, seed: int) -> list[str]:
    recorded, run = replay(path, seed)
    if path.stem == "livelock":
        # Its last attempt waits for a heartbeat, which in a wide fleet comes later than the model has it.
        return [each for each in differences(recorded, run) if "wait to scheduled" not in each]
    if path.stem != "full-fleet":
        return differences(recorded, run)
    # It is chaotic, so only the starvation itself has to repeat.
    binds = sorted(pod.first_bind for pod in run.pods.values() if pod.first_bind is not None)
    return [f"a second job was bound at {at:.1f} s" for at in binds[1:2] if at < 150]


main = agreement_command(RECORDINGS, disagreements)

if __name__ == "__main__":
    main()
