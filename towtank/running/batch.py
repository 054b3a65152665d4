"""Many runs on the virtual engine, as Ray tasks or one by one in this process."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from towtank.errors import RunError, as_run_error
from towtank.running.recorder import Bare
from towtank.running.run import Run
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario

Item = TypeVar("Item")
Result = TypeVar("Result")
# It is told how many runs are done, and how many there are: at the start, and after each run.
Progress = Callable[[int, int], object]


def run_in_memory(scenario: Scenario, bare: Bare | None = None) -> Run | RunError:
    """A failure is returned, so that its message leaves a Ray worker as it is."""
    try:
        return complete(Session(plan(scenario), bare=bare))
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

    def as_they_finish(
        self, scenarios: Sequence[Scenario], bare: Bare | None = None
    ) -> Generator[tuple[int, Run], None, None]:
        """Runs each on its own seed, and gives it with its index. Raises RunError at the first that fails."""
        with closing(self.map(partial(run_in_memory, bare=bare), scenarios)) as outcomes:
            for index, outcome in outcomes:
                if isinstance(outcome, RunError):
                    raise RunError(f"{scenarios[index].name}, seed {scenarios[index].seed}: {outcome}")
                yield index, outcome

    def run_all(
        self, scenarios: Sequence[Scenario], progress: Progress | None = None, bare: Bare | None = None
    ) -> list[Run]:
        """The runs are in the order of `scenarios`. Raises RunError."""
        runs: dict[int, Run] = {}
        tell = progress or (lambda done, total: None)
        tell(0, len(scenarios))
        with closing(self.as_they_finish(scenarios, bare)) as finished:
            for index, run in finished:
                runs[index] = run
                tell(len(runs), len(scenarios))
        return [runs[index] for index in range(len(scenarios))]

    def run_on_seeds(
        self,
        scenarios: Sequence[Scenario],
        seeds: Sequence[int],
        progress: Progress | None = None,
        bare: Bare | None = None,
    ) -> list[list[Run]]:
        """For each scenario, its runs in the order of `seeds`. Raises InputError and RunError."""
        runs = self.run_all([scenario.changed(seed=seed) for scenario in scenarios for seed in seeds], progress, bare)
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
