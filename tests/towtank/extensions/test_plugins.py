"""Users' plugins, controllers and checks, passed from Python."""

import asyncio
import contextlib
import threading
import time

import pytest

import towtank
from towtank import InputError, Plugin, RunError, Status, check, controller, event, log, plugin, pod, target
from towtank.clusters.fleet.extensions.guard import Overdue
from towtank.clusters.kube.scheduler.plugin import POINTS


def run_with(kind, scheduler="default", *more, until=300, **options):
    direct = {"cluster": "eu-0"} if scheduler == "default" else {}
    parts = [target("eu", count=2, nodes=2), pod("web", **direct), plugin(kind, scheduler, **options)]
    return towtank.run(*parts, *more, until=until)


def having(**methods):
    return type("Mine", (Plugin,), methods)


@pytest.mark.parametrize("scheduler", ["proxy", "candidate", "default"])
def test_a_plugin_takes_part_at_every_point_of_every_scheduler(scheduler):
    seen = []

    def noting(point):
        def method(self, *arguments):
            first = point not in seen
            seen.append(point)
            if first and point == "pre_bind":
                return Status.error("not yet")
            return getattr(Plugin, point)(self, *arguments)

        return method

    huge = pod("huge", cpu=100, at=20, **({"cluster": "eu-0"} if scheduler == "default" else {}))
    run = run_with(having(**{point: noting(point) for point in POINTS}), scheduler, huge, until=100)
    assert set(seen) == set(POINTS)
    assert run.waiting == ["huge"]


def test_a_plugins_score_and_arguments_decide_the_node():
    class Prefer(Plugin):
        weight = 10

        def __init__(self, handle, node):
            super().__init__(handle)
            self.node = node

        def score(self, state, pod, node):
            return 100 * (node.name == self.node)

    assert [run_with(Prefer, node=node).pod("web").node for node in ("node-0", "node-1")] == ["node-0", "node-1"]


def test_a_plugin_runs_only_in_the_clusters_that_it_names():
    closed = having(filter=lambda self, state, pod, node: Status.unresolvable("closed"))
    assert run_with(closed, "candidate", clusters=["eu-0"]).pod("web").cluster == "eu-1"
    assert run_with(closed, "candidate", clusters=["eu-1"]).pod("web").cluster == "eu-0"


def test_a_plugin_waits_in_model_time_with_asyncios_own_means():
    class Patient(Plugin):
        async def permit(self, state, pod, node):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(200):
                    await asyncio.Event().wait()

    assert run_with(Patient, timeout="4m").pod("web").scheduled == pytest.approx(200, abs=1)


def test_time_lost_to_a_stalled_server_is_not_held_against_a_plugin():
    class Caller(Plugin):
        async def pre_bind(self, state, pod, node):
            await self.handle.client.get(towtank.Node, "", node)
            await asyncio.sleep(1)

    slow = event(0, "eu-0", fault={"effect": "delay", "delay": 20, "verbs": ["get"]})
    assert run_with(Caller, "default", slow, timeout=5).pod("web").scheduled == pytest.approx(21, abs=1)


def test_a_plugin_that_raises_is_named_with_its_line(tmp_path):
    class Broken(Plugin):
        def filter(self, state, pod, node):
            return pod.labels["team"]

    line = Broken.filter.__code__.co_firstlineno + 1
    expected = (
        "the plugin Broken, in source/proxy-scheduler, raised KeyError in filter for the pod web "
        f"at {__file__}:{line}: 'team'"
    )
    with pytest.raises(RunError) as caught:
        run_with(Broken, "proxy")
    assert str(caught.value) == expected


async def for_ever(self, *_):
    await asyncio.Event().wait()


async def polls_for_ever(self, *_):
    while True:
        await self.handle.client.get(towtank.Node, "", "node-0")


async def yields_for_ever(self, *_):
    while True:
        await asyncio.sleep(0)


@pytest.mark.parametrize(
    ("method", "until", "problem"),
    [
        (for_ever, 3600, "for 90 s of model time"),
        (for_ever, 30, "for 30 s of model time"),
        (polls_for_ever, 30, "for 30 s of model time"),
        (yields_for_ever, 30, "without letting model time pass"),
    ],
)
def test_a_plugin_that_awaits_for_ever_is_named(method, until, problem):
    with pytest.raises(
        RunError, match=rf"the plugin Mine, .* hung in reserve for the pod web at .*py:\d+: .*{problem}"
    ):
        run_with(having(reserve=method), until=until)


def spins(self, *_):
    while True:
        with contextlib.suppress(Exception):
            pass


@pytest.mark.parametrize("method", [spins, lambda self, *_: time.sleep(1000)])
def test_a_plugin_that_spins_or_blocks_is_named(method, monkeypatch):
    monkeypatch.setattr(Overdue, "after", 0.75)
    with pytest.raises(RunError, match=r"the plugin Mine, .* hung in filter .* at .*test_plugins.py:\d+: .*real time"):
        run_with(having(filter=method))


def test_a_spin_is_broken_off_outside_the_main_thread_too(monkeypatch):
    monkeypatch.setattr(Overdue, "after", 0.75)
    errors = []

    def attempt():
        with pytest.raises(RunError) as caught:
            run_with(having(filter=spins))
        errors.append(str(caught.value))

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(60)
    assert "hung in filter" in errors[0]


async def awaits_the_cancelled(self, *_):
    future = asyncio.get_running_loop().create_future()
    future.cancel()
    await future


@pytest.mark.parametrize(
    ("methods", "problem"),
    [
        ({"reserve": awaits_the_cancelled}, "awaited something that was cancelled"),
        ({"filter": lambda *_: False}, "returned False from filter .* return None to let the pod pass"),
        ({"filter": lambda *_: Status.skip()}, "skip has no meaning there"),
        ({"filter": lambda *_: asyncio.sleep(1)}, "declare the method with `async def`"),
        ({"score": lambda *_: 0.5}, "return a whole number"),
        ({"score": lambda *_: 1000}, "from 0 to 100"),
        ({"score": lambda *_: 1, "normalize_scores": lambda *_: None}, "a score for each node"),
        ({"pre_enqueue": lambda *_: next(iter(()))}, "raised StopIteration in pre_enqueue"),
        ({"filter": lambda *_: None, "__init__": lambda *_: 1 / 0}, "raised ZeroDivisionError in its start"),
    ],
)
def test_a_plugin_that_breaks_the_contract_is_named(methods, problem):
    with pytest.raises(RunError, match=f"the plugin Mine, .*{problem}"):
        run_with(having(**methods))


@pytest.mark.parametrize(
    ("kind", "options", "problem"),
    [
        (having(), {}, "takes part in nothing"),
        (having(PreFilter=lambda *_: None), {}, 'did you mean "pre_filter"'),
        (having(score=for_ever), {}, "score cannot wait"),
        (having(filter=lambda self, pod, node: None), {}, r"should take \(self, state, pod, node\)"),
        (having(filter=lambda *_: None), {"limit": 3}, "args: .*unexpected keyword argument 'limit'"),
        (having(filter=lambda *_: None), {"limit": {3}}, "only what a file can"),
        (dict, {}, "not a subclass of towtank.Plugin"),
        (having(filter=lambda *_: None), {"clusters": ["source"]}, "source has no candidate scheduler"),
    ],
)
def test_a_plugin_that_could_not_work_is_refused_before_the_run(kind, options, problem):
    with pytest.raises(InputError, match=problem):
        run_with(kind, "candidate", **options)


async def ungate(process, gate):
    client, pods = process.client(qps=5, burst=10), process.informer(towtank.Pod)

    async def reconcile(key):
        if (found := pods.objects.get(key)) and gate in found.spec.gates:
            await client.patch(towtank.Pod, found.namespace, found.name, towtank.Patch(drop_gates=(gate,)))
            process.count("ungated")

    queue = towtank.Controller(process, reconcile, [pods])
    pods.on_change(lambda old, new: new and queue.add_after(new.key, 10))


GATED = towtank.build(target("eu"), pod("web", cluster="eu", spec={"schedulingGates": [{"name": "a"}]}), until=60)


def test_a_controller_acts_through_the_api_server_and_starts_afresh_after_a_restart():
    run = towtank.run(GATED, controller(ungate, clusters=["eu"], gate="a"))
    assert run.pod("web").scheduled == pytest.approx(10, abs=0.5)
    assert run.summary["counters"] == {"ungated": 1}
    run = towtank.run(GATED, controller(ungate, gate="a"), event(5, "eu", restart="controllers", for_=3))
    assert run.pod("web").scheduled == pytest.approx(18, abs=0.5)


async def fails(*_):
    raise ValueError("no")


@pytest.mark.parametrize(
    ("start", "place"),
    [
        (lambda process: process.informer(towtank.Pod).on_change(lambda old, new: int("no")), "an informer's handler"),
        (lambda process: process.call_at(3, lambda: int("no")), "a timer"),
        (lambda process: towtank.Controller(process, fails).add("key"), "a task"),
        (fails, "a task"),
    ],
)
def test_a_controller_that_raises_is_named_wherever_it_does(start, place):
    with pytest.raises(RunError, match=rf"the controller \S+, in eu, raised ValueError in {place} at {__file__}:\d+"):
        towtank.run(GATED, controller(start, clusters=["eu"]))


def test_of_several_that_fail_at_one_instant_the_first_is_named():
    with pytest.raises(RunError, match="the controller fails, in source, raised ValueError"):
        towtank.run(GATED, controller(fails))


class Retried(towtank.Check):
    name = "retried"

    def __init__(self, pods, after=1):
        super().__init__(pods)
        self.after = after

    def on_cycle_started(self, record: log.CycleStarted):
        if record.attempt / self.after > 1:
            self.report(record.pod, record.at, f"{record.pod} was tried again.")


FAILED_BIND = towtank.build(target("eu"), pod("web", cluster="eu", at=1), event(0, "eu", fail_binds=1))


def test_a_users_check_reports_like_a_built_in_one():
    assert [finding.pod for finding in towtank.run(FAILED_BIND, check(Retried)).found("retried")] == ["web"]
    assert towtank.run(FAILED_BIND, check(Retried, after=2)).found("retried") == []


def test_a_check_that_raises_is_named_and_the_results_are_kept(tmp_path):
    with pytest.raises(RunError, match="the check Retried raised ZeroDivisionError in on_cycle_started"):
        towtank.run(FAILED_BIND, check(Retried, after=0), out=tmp_path)
    assert "web" in (tmp_path / "pods.csv").read_text()


@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({}, "needs a name"),
        ({"name": "double-bind"}, "another check is named double-bind"),
        ({"name": "mine", "on_pod_writen": print}, 'did you mean "on_pod_written"'),
    ],
)
def test_a_check_that_could_not_work_is_refused(members, problem):
    with pytest.raises(InputError, match=problem):
        towtank.run(FAILED_BIND, check(type("Mine", (towtank.Check,), members)))


def test_a_class_inside_a_function_cannot_leave_its_process():
    class Local(Plugin):
        def filter(self, state, pod, node):
            return None

    with pytest.raises(InputError, match="define it at the top level of a file"):
        towtank.run("healthy", plugin(Local, "proxy"), engine="ray")
