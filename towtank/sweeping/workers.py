"""Where a sweep's runs happen: as Ray tasks, or one by one in this process."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager

from towtank.errors import RunError, as_run_error
from towtank.sweeping.sweep import Runner
from towtank.sweeping.trial import Row, Trial, run_trial


def in_this_process(trials: Sequence[Trial]) -> Generator[Row | RunError, None, None]:
    yield from map(run_trial, trials)


@contextmanager
def runner(address: str | None, workers: int | None) -> Iterator[Runner]:
    """One local worker needs no Ray. Otherwise one connection serves all rounds."""
    if workers == 1 and address is None:
        yield in_this_process
        return
    from towtank.actors.connect import ray_connection
    from towtank.actors.pool import parallel_map

    def on_ray(trials: Sequence[Trial]) -> Generator[Row | RunError, None, None]:
        with closing(parallel_map(run_trial, trials, address, workers)) as outcomes:
            yield from (outcome for _, outcome in outcomes)

    with as_run_error(), ray_connection(address):
        yield on_ray
