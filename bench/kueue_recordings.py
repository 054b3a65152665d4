"""How many seeds agree with each recording of Kueue or MultiKueue, by the rule in tests/recordings/kueue/README.md.

python -m bench.kueue_recordings [FOLDER] [--seeds N]
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

import towtank
from bench.seed_count import agreement_command

RECORDINGS = Path(__file__).parents[1] / "tests" / "recordings" / "kueue"
Jobs = Sequence[dict[str, Any]]


def differences(path: Path, run: towtank.Run) -> list[str]:
    """Empty if the run agrees with the recording of the scenario at `path`."""
    recorded = json.loads(path.with_suffix(".json").read_text())["jobs"].values()
    return list(
        _differences(
            [asdict(job) for job in run.jobs.values()], [{**job, "runs": len(job["runs"])} for job in recorded]
        )
    )


def _differences(model: Jobs, reality: Jobs) -> Iterator[str]:
    for count in ("evictions", "runs"):
        ours, theirs = (sum(job[count] for job in jobs) for jobs in (model, reality))
        if ours != theirs:
            yield f"there are {ours} {count}, and were {theirs}"
    for step in ("started", "finished"):
        waits, real = (
            [job[step] - job["created"] for job in jobs if job[step] is not None] for jobs in (model, reality)
        )
        if len(waits) != len(real):
            yield f"{len(waits)} jobs have {step}, and {len(real)} had"
        for measure in (median, max) if waits and real else ():
            if abs(measure(waits) - measure(real)) > max(0.15 * measure(real), 2):
                yield f"the {measure.__name__} wait to {step} is {measure(waits):.1f} s, and was {measure(real):.1f} s"


def disagreements(path: Path, seed: int) -> list[str]:
    return differences(path, towtank.run(path, seed=seed, keep_log=False))


main = agreement_command(RECORDINGS, disagreements)

if __name__ == "__main__":
    main()
