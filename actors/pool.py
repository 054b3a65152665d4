"""Runs a function over many items as Ray tasks."""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

from towtank.actors.connect import ray_connection
from towtank.clusters.sim.errors import EngineError

Key = TypeVar("Key")
Item = TypeVar("Item")
Result = TypeVar("Result")

# How often a task is run again after its worker died.
_RETRIES = 5


def work_off(
    function: Callable[[Item], Result],
    take: Callable[[], tuple[Key, Item] | None],
    address: str | None = None,
    workers: int | None = None,
    *,
    take_ahead: bool = False,
) -> Generator[tuple[Key, Result], None, None]:
    """Gives each item's key and result as it is ready. Once the generator is closed, no more are taken.

    `take` is asked for an item whenever a worker is free, so a result may lead to more items. It ends when there is
    none and nothing runs. At most `workers` tasks run at once; by default, one for each CPU. With `take_ahead`, a
    second task then waits behind each one, which suits short tasks. What `function` raises is raised here.

    The tasks that are under way end with the connection. Cancelling one that is just finishing aborts this process.
    """
    with ray_connection(address):
        import ray
        from ray.exceptions import RayError, RayTaskError

        task: Any = ray.remote(_call).options(num_cpus=1, max_retries=_RETRIES)
        stored = ray.put(function)
        window = workers or (2 if take_ahead else 1) * max(1, int(ray.cluster_resources().get("CPU", 1)))
        running: dict[Any, Key] = {}
        while True:
            while len(running) < window and (taken := take()):
                key, item = taken
                running[task.remote(stored, item)] = key
            if not running:
                return
            [done], _ = ray.wait(list(running))
            key = running.pop(done)
            try:
                result = ray.get(done)
            except RayTaskError as error:
                raise error.cause from None
            except RayError as error:
                raise EngineError(f"a Ray task failed {_RETRIES + 1} times: {type(error).__name__}") from None
            yield key, result


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)
