import asyncio
from collections import Counter

import pytest

from towtank.clusters.kube.api.client import TokenBucket
from towtank.clusters.kube.api.errors import ApiError, Throttled
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.sim.loop import ModelLoop
from towtank.clusters.sim.scope import ComponentError, Scope


@pytest.fixture
def scope():
    clock = ModelLoop()
    with clock.running():
        yield (owner := Scope("c/test", clock, KeyedRandom(1)))
        owner.stop()
        clock.run_due(clock.now)


def test_ordinary_asyncio_runs_in_model_time(scope):
    async def story():
        await asyncio.gather(asyncio.sleep(3600), asyncio.sleep(60))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), 5)
        return scope.clock.now

    task = scope.spawn(story())
    scope.clock.run_due(1e6)
    assert task.result() == 3605


def test_an_error_in_any_task_ends_the_run_and_names_its_component(scope):
    async def broken():
        raise KeyError("oops")

    scope.spawn(broken())
    with pytest.raises(ComponentError, match="c/test failed: KeyError"):
        scope.clock.run_due(1)


def test_draws_are_uniform_and_depend_only_on_their_key():
    chance = KeyedRandom(1, "component")
    for draws in ([chance.draw("pod", n) for n in range(10_000)], [chance.draw(f"pod-{n}") for n in range(10_000)]):
        assert all(900 < count < 1100 for count in Counter(int(draw * 10) for draw in draws).values())
    assert (
        chance.draw("pod", 7)
        == KeyedRandom(1, "component").draw("pod", 7)
        != KeyedRandom(2, "component").draw("pod", 7)
    )


def test_a_bucket_gives_its_burst_at_once_and_refuses_a_wait_past_the_deadline():
    bucket = TokenBucket(qps=5, burst=10)
    assert [bucket.take(100.0) for _ in range(12)] == pytest.approx([0] * 10 + [0.2, 0.4])
    with pytest.raises(Throttled):
        bucket.take(100.0, deadline=100.5)
    assert bucket.take(100.0) == pytest.approx(0.6)


def test_a_work_queue_holds_a_key_once_and_comes_back_for_one_that_changed_meanwhile(scope):
    seen = []

    async def reconcile(key):
        seen.append(key)
        await scope.clock.sleep(1)

    controller = Controller(scope, reconcile)
    for key in "aab":
        controller.add(key)
    scope.call_at(0.5, lambda: [controller.add(key) for key in "aab"])
    scope.clock.run_due(10)
    assert seen == ["a", "b", "a"]


def test_a_failing_key_backs_off_from_five_milliseconds(scope):
    times = []

    async def reconcile(key):
        times.append(scope.clock.now)
        raise ApiError

    Controller(scope, reconcile).add("a")
    scope.clock.run_due(0.1)
    assert times == pytest.approx([0, 0.005, 0.015, 0.035, 0.075])
