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

Key = TypeVar("Key")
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


def run_one_of_many(scenario: Scenario, bare: Bare | None = None) -> Run | RunError:
    """A failure says which run it was."""
    run = run_in_memory(scenario, bare)
    return RunError(f"{scenario.name}, seed {scenario.seed}: {run}") if isinstance(run, RunError) else run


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
        """Gives each item's index and result as it is ready. Once the generator is closed, no more are taken."""
        untaken = enumerate(items)
        return self.work_off(function, lambda: next(untaken, None), take_ahead=True)

    def work_off(
        self,
        function: Callable[[Item], Result],
        take: Callable[[], tuple[Key, Item] | None],
        *,
        take_ahead: bool = False,
    ) -> Generator[tuple[Key, Result], None, None]:
        """Like `map`, but `take` gives a key and an item whenever a worker is free, so a result may lead to more."""
        if not self.on_ray:
            yield from ((key, function(item)) for key, item in iter(take, None))
            return
        # Ray takes a second to import, so only its users pay for it.
        from towtank.actors.pool import work_off

        with as_run_error():
            yield from work_off(function, take, self.address, self.count, take_ahead=take_ahead)

    def run_all(
        self, scenarios: Sequence[Scenario], progress: Progress | None = None, bare: Bare | None = None
    ) -> list[Run]:
        """The runs are in the order of `scenarios`. Raises RunError."""
        runs: dict[int, Run] = {}
        tell = progress or (lambda done, total: None)
        tell(0, len(scenarios))
        with closing(self.map(partial(run_one_of_many, bare=bare), scenarios)) as finished:
            for index, run in finished:
                if isinstance(run, RunError):
                    raise run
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
