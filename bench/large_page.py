"""Measures how long the page of a run with very many jobs takes to open, to sort, and to find a job in.

    python -m bench.large_page --jobs 50000

The page's input does not come from a run of that size, which would take far longer than what is measured. A real run of
500 gangs in 400 queues is made, its jobs and pods are copied under new names and at other times until there are enough,
and each queue gets a random history of as many jobs. The product's own code packs and writes the result.
"""

import argparse
import base64
import json
import random
import re
import shutil
import statistics
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

import towtank
from towtank.analysis.usage import Usage
from towtank.report.packing import Shelf, packed
from towtank.report.queues import queues_page_data
from towtank.report.run import write_run_page
from towtank.report.timelines import FULL

_QUEUES, _REAL_JOBS, _MONTH = 400, 500, 30 * 86_400
_QUOTA = {"cpu": 64_000, "memory": 2**39, "nvidia.com/gpu": 8}
_MOMENTS = ("created", "admitted", "started", "finished")


def _small_run(folder: Path) -> dict[str, Any]:
    """Gives its page's data. The first queues have a second job, which evicts the first."""
    teams = [f"team-{index}" for index in range(_QUEUES)]
    quota, preemption = {"cpu": 64, "memory": "512Gi", "nvidia.com/gpu": 8}, {"withinClusterQueue": "LowerPriority"}
    nodes = [{"name": "node", "count": _QUEUES // 8, "allocatable": {"cpu": 512, "nvidia.com/gpu": 64}}]
    queues = [{"name": team, "quota": quota, "preemption": preemption} for team in teams]
    job = {"cluster": "gpu", "gang": 2, "runFor": "10m", "requests": {"cpu": 8, "nvidia.com/gpu": 4}}
    workload = [
        job | {"name": f"train-{index}", "queue": teams[index % _QUEUES], "at": index, "priority": index // _QUEUES}
        for index in range(_REAL_JOBS)
    ]
    scenario = {"apiVersion": "towtank/v1", "name": "month", "settings": {"heartbeat": "never"}, "workload": workload}
    targets = [{"name": "gpu", "nodes": nodes, "queues": queues}]
    towtank.run(towtank.Scenario.parse(scenario | {"targets": targets}), out=folder)
    found = re.search('id="data">(.*?)</script>', (folder / "report.html").read_text(encoding="utf-8"))
    assert found is not None
    return dict(json.loads(found[1]))


def _unpacked(text: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(text)))


def _entries(shelf: dict[str, Any]) -> dict[str, Any]:
    blocks = zip(_unpacked(shelf["names"]), map(_unpacked, shelf["blocks"]), strict=True)
    return {name: entry for names, entries in blocks for name, entry in zip(names, entries, strict=True)}


def _varied(rows: list[list[Any]], times: tuple[int, ...], chance: random.Random) -> list[list[Any]]:
    """The `times` of each row are a few milliseconds later, since exact copies would compress too well."""
    return [[cell + chance.randrange(9) if at in times else cell for at, cell in enumerate(row)] for row in rows]


def _job_like(entry: list[Any], name: str, chance: random.Random) -> list[Any]:
    *facts, waits, runs, evictions, (stretches, shares, _) = entry
    causes = (_varied(stretches, (1,), chance), _varied(shares, (1,), chance), f"{name}-0")
    return [*facts, _varied(waits, (1,), chance), _varied(runs, (1, 2), chance), evictions, causes]


def _enlarge(data: dict[str, Any], count: int, chance: random.Random) -> None:
    real = _unpacked(data["jobs"]["columns"])
    jobs, pods = _entries(data["jobs"]["shelf"]), _entries(data["timelines"]["shelf"])
    columns: dict[str, list[Any]] = {key: [] for key in real}
    job_shelf, pod_shelf = Shelf(), Shelf()
    for index in range(count):
        row = {key: column[index % _REAL_JOBS] for key, column in real.items()}
        is_copy = index >= _REAL_JOBS
        name = f"train-{index}-{chance.getrandbits(32):08x}" if is_copy else row["name"]
        by = chance.uniform(0, 0.99 * _MONTH) * is_copy
        job_shelf.put(name, _job_like(jobs[row["name"]], name, chance))
        for rank in range(2 if pod_shelf.size < FULL else 0):
            _, _, created, *rest = pods[f"{row['name']}-{rank}"]
            pod_shelf.put(f"{name}-{rank}", (f"{name}-{rank}", name, created + int(1000 * by), *rest))
        row |= {key: round(row[key] + by, 3) for key in _MOMENTS} | {"name": name}
        # Equal waits would be easier to sort.
        row["waited"] = round(row["waited"] + chance.random(), 3)
        for key, value in row.items():
            columns[key].append(value)
    data["jobs"] = {"columns": packed(columns), "shelf": job_shelf.finish()}
    data["timelines"]["shelf"] = pod_shelf.finish()
    data["queues"] = queues_page_data(_usage(count // _QUEUES, chance), ["gpu"], _MONTH)
    data["summary"]["modelSeconds"] = _MONTH


def _usage(jobs_each: int, chance: random.Random) -> Usage:
    usage = Usage()
    for index in range(_QUEUES):
        queue = usage.queues["gpu", f"team-{index}"]
        queue.existed = True
        for at in [0.0, *sorted(chance.uniform(0, _MONTH) for _ in range(2 * jobs_each))]:
            queue.waiting.set(at, chance.randrange(4))
            for resource, quota in _QUOTA.items():
                queue.shares["default", resource].quota.set(at, quota)
                queue.shares["default", resource].used.set(at, quota * chance.randrange(13) // 8)
    return usage


def _timed(action: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def _open(page: Page, path: Path) -> None:
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready]")


def _find(page: Page, name: str) -> None:
    page.get_by_label("Job", exact=True).fill(name)
    page.wait_for_selector(f'#job[data-job="{name}"] .chart')


def _measure(path: Path, names: list[str], repeats: int) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        openings = []
        for _ in range(repeats):
            # Each has a new window, and so no compiled code from the one before.
            page = browser.new_context(offline=True).new_page()
            page.set_default_timeout(120_000)
            openings.append(_timed(_open, page, path))
        print(f"opens in {statistics.median(openings):.2f} s, the median of {repeats}; at most {max(openings):.2f} s")
        assert f"of {len(names):,} jobs" in page.inner_text("#jobs .place")
        assert page.evaluate("async () => { const shelf = await jobShelf; return [...JOBS.keys()].every(shelf.has); }")
        sorts = [_timed(heading.click) for heading in page.locator("#jobs th button").all()]
        print(f"sorts by any of {len(sorts)} columns in at most {max(sorts):.2f} s")
        finds = [_timed(_find, page, name) for name in (*names[1 :: len(names) // 10], names[-1])]
        print(f"finds and draws each of {len(finds)} jobs in at most {max(finds):.2f} s")
        narrow = page.get_by_label("Filter the jobs").fill
        print(f"narrows the table to one name in {_timed(narrow, names[-1]):.2f} s")
        assert page.locator("#jobs td:first-child").all_inner_texts() == names[-1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="write the page to this file, and keep it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data, path = _small_run(Path(folder) / "run"), (options.keep or Path(folder) / "large.html").resolve()
        _enlarge(data, max(options.jobs, _REAL_JOBS), random.Random(1))
        write_run_page(path, data)
        names = _unpacked(data["jobs"]["columns"])["name"]
        print(f"{len(names):,} jobs of two pods, and {_QUEUES} queues: {path.stat().st_size / 1e6:.1f} MB")
        _measure(path, names, options.repeats)


if __name__ == "__main__":
    main()
