"""The figures for `hardened` in bench/README.md. All are in model time, so they are the same on every machine."""

from collections.abc import Callable, Mapping
from pathlib import Path

from towtank.running.run import Run
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.load import load_scenario
from towtank.scenario.model import Scenario

ROOT = Path(__file__).parent.parent
RECORDINGS = ROOT / "tests/recordings/admiralty"
BURST = ROOT / "docs/hardened/burst.yaml"


def longest_until_scheduled(run: Run) -> float:
    return float(run.summary["schedulingLatency"]["max"])


def longest_until_running(run: Run) -> float:
    return max((row.running or run.summary["modelSeconds"]) - row.created for row in run.pods.values())


MEASURES: dict[str, Callable[[Run], float]] = {
    "longest until scheduled, s": longest_until_scheduled,
    "first pod scheduled after, s": lambda run: next(iter(run.pods.values())).scheduling_latency(
        run.summary["modelSeconds"]
    ),
    "real nodes bound": lambda run: sum(row.binds for row in run.pods.values()),
    "API calls a pod": lambda run: run.summary["apiCalls"]["perPod"],
    "longest until Running, s": longest_until_running,
}
# For each switch, a scenario in which it matters.
ALONE = (
    ("watch-chaperons", RECORDINGS / "healthy.yaml", "first pod scheduled after, s"),
    ("chaperon-failure-status", RECORDINGS / "missing-status.yaml", "first pod scheduled after, s"),
    ("filter-trusts-reservation", RECORDINGS / "scale-up.yaml", "longest until scheduled, s"),
    ("prebind-ignores-stale", RECORDINGS / "prebind-race.yaml", "longest until scheduled, s"),
    ("one-allowed-candidate", RECORDINGS / "double-bind.yaml", "real nodes bound"),
    ("release-deleted-candidate", RECORDINGS / "held-room.yaml", "longest until scheduled, s"),
    ("impatient-filter", RECORDINGS / "hung-target.yaml", "longest until scheduled, s"),
    ("bounded-fan-out", RECORDINGS / "wide.yaml", "API calls a pod"),
    ("finalize-chosen-target", RECORDINGS / "wide.yaml", "longest until Running, s"),
    ("confirm-missing-chaperon", ROOT / "docs/discoveries/trailing-delegates.yaml", "longest until scheduled, s"),
)
TROUBLES: dict[str, list[Mapping[str, str]]] = {
    "none": [],
    "hung API server": [{"cluster": "t-1", "apiServer": "hung"}],
    "stopped agent": [{"cluster": "t-1", "restart": "admiralty-agent", "for": "1h"}],
}


def run(scenario: Scenario, *switches: str) -> Run:
    return complete(Session(plan(scenario.changed(with_=switches))))


def main() -> None:
    print("| Switch | Scenario | Measure | As released | Alone | `hardened` |\n|---|---|---|---|---|---|")
    for switch, path, measure in ALONE:
        scenario = load_scenario(path).changed(settings={"settle": "1m"})
        figures = [MEASURES[measure](run(scenario, *on)) for on in ((), (switch,), ("hardened",))]
        print(f"| `{switch}` | {path.stem} | {measure} | {' | '.join(f'{round(each, 1):g}' for each in figures)} |")

    print("\n| Targets | Fault in one target | As released | `hardened` |\n|---|---|---|---|")
    for targets in (50, 3):
        for trouble, events in TROUBLES.items():
            scenario = Scenario.parse(load_scenario(BURST).changed(targets=targets).to_data() | {"events": events})
            # As released, a silent target stalls every cycle. That is slow to run, so only the small fleet does it.
            runs = [run(scenario) if targets == 3 or not events else None, run(scenario, "hardened")]
            cells = [f"{each.summary['schedulingLatency']['p99']:,.1f}" if each else "not run" for each in runs]
            print(f"| {targets} | {trouble} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
