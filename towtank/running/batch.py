"""Many runs on the virtual engine, as Ray tasks or one by one in this process."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from towtank.errors import RunError, as_run_error
from towtank.running.run import Run
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_in_memory(scenario: Scenario) -> Run | RunError:
    """A failure is returned, so that its message leaves a Ray worker as it is."""
    try:
        return complete(Session(plan(scenario)))
    except RunError as error:
        return RunError(str(error))


@dataclass(frozen=True)
class Workers:
    """Where runs happen. `Workers()` is this process; `start_workers` gives those that the user asked for."""

    on_ray: bool = False
    address: str | None = None
    # How many run at once on Ray. By default, one for each core.
    count: int | None = None

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[tuple[int, Result], None, None]:
        """Gives each item's index and result as it is ready. Closing the generator cancels the rest."""
        if not self.on_ray:
            yield from enumerate(map(function, items))
            return
        # Ray takes a second to import, so only its users pay for it.
        from towtank.actors.pool import parallel_map

        with as_run_error():
            yield from parallel_map(function, items, self.address, self.count)

    def run_all(self, scenarios: Sequence[Scenario], progress: Callable[[int, int], object] | None = None) -> list[Run]:
        """Runs each on its own seed, and keeps their order. Raises RunError at the first that fails.

        After each run, `progress` is told how many are done, and how many there are.
        """
        runs: dict[int, Run] = {}
        with closing(self.map(run_in_memory, scenarios)) as outcomes:
            for index, outcome in outcomes:
                if isinstance(outcome, RunError):
                    raise RunError(f"{scenarios[index].name}, seed {scenarios[index].seed}: {outcome}")
                runs[index] = outcome
                if progress is not None:
                    progress(len(runs), len(scenarios))
        return [runs[index] for index in range(len(scenarios))]

    def run_on_seeds(
        self, scenarios: Sequence[Scenario], seeds: Sequence[int], progress: Callable[[int, int], object] | None = None
    ) -> list[list[Run]]:
        """For each scenario, its runs in the order of `seeds`. Raises InputError and RunError."""
        runs = self.run_all([scenario.changed(seed=seed) for scenario in scenarios for seed in seeds], progress)
        return [runs[index * len(seeds) : (index + 1) * len(seeds)] for index in range(len(scenarios))]


def needs_ray(address: str | None, count: int | None) -> bool:
    """Without a cluster's address, one run at a time happens in this process. A count of 0 asks for no workers."""
    return address is not None or count is None or count > 1


@contextmanager
def start_workers(address: str | None = None, count: int | None = None) -> Iterator[Workers]:
    """One connection serves everything inside the block, since Ray takes seconds to start."""
    if not needs_ray(address, count):
        yield Workers()
        return
    # Ray takes a second to import, so only its users pay for it.
    from towtank.actors.connect import ray_connection

    with as_run_error(), ray_connection(address):
        yield Workers(on_ray=True, address=address, count=count)
