"""Runs a function over many items as Ray tasks."""

from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from towtank.actors.connect import ray_connection
from towtank.clusters.sim.errors import EngineError

Item = TypeVar("Item")
Result = TypeVar("Result")

# How often a task is run again after its worker died.
_RETRIES = 5


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], address: str | None = None, workers: int | None = None
) -> Generator[tuple[int, Result], None, None]:
    """Gives each item's index and result as it is ready. Closing the generator cancels the rest.

    At most `workers` tasks run at once; by default, one for each CPU. What `function` raises is raised here.
    """
    with ray_connection(address):
        import ray
        from ray.exceptions import RayError, RayTaskError

        task: Any = ray.remote(_call).options(num_cpus=1, max_retries=_RETRIES)
        stored, untaken = ray.put(function), enumerate(items)
        # Without a limit, a second task waits behind each one so that no worker stands idle.
        window = workers or 2 * max(1, int(ray.cluster_resources().get("CPU", 1)))
        running: dict[Any, int] = {}
        try:
            while True:
                for index, item in islice(untaken, window - len(running)):
                    running[task.remote(stored, item)] = index
                if not running:
                    return
                [done], _ = ray.wait(list(running))
                index = running.pop(done)
                try:
                    result = ray.get(done)
                except RayTaskError as error:
                    raise error.cause from None
                except RayError as error:
                    raise EngineError(f"a Ray task failed {_RETRIES + 1} times: {type(error).__name__}") from None
                yield index, result
        finally:
            for unfinished in running:
                with suppress(RayError):
                    ray.cancel(unfinished, force=True)


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)
