"""A user's class takes the place of a built-in plugin, step or controller."""

from pathlib import Path

import pytest

import towtank
from tests.support import RECORDINGS, checks_of
from towtank import InputError, RunError, builtin, pod, target
from towtank.clusters.fleet.extensions.building import REPLACEABLE, components_with
from towtank.clusters.kube.scheduler.plugins.defaults import DEFAULT_PLUGINS
from towtank.searching import search

EXAMPLE = Path(__file__).parents[3] / "examples/patient_prebind.py"
FIX = towtank.plugin(f"{EXAMPLE}:PatientPreBind", "proxy", replaces="ProxyPreBind")


def in_place_of(built_in, kind, **args):
    home = components_with(built_in)[0]
    if home.endswith("-scheduler"):
        return towtank.plugin(kind, home.removesuffix("-scheduler"), replaces=built_in, **args)
    return towtank.controller(kind, replaces=built_in, **args)


def test_the_example_is_short_and_ends_the_race_for_its_own_run_only():
    assert len(EXAMPLE.read_text().splitlines()) <= 30
    for seed in range(1, 11):
        fixed = towtank.run("prebind-race", FIX, seed=seed)
        assert (fixed.found("prebind-race"), fixed.waiting) == ([], [])
        assert towtank.run("prebind-race", seed=seed).found("prebind-race")


def test_the_examples_scenario_races_without_the_fix():
    scenario = towtank.build(EXAMPLE.with_suffix(".yaml"))
    assert not towtank.run(scenario).found("prebind-race")
    assert towtank.run(scenario.to_data() | {"plugins": []}).found("prebind-race")


@pytest.mark.ray
def test_it_ends_the_race_on_ray_too(local_ray):
    fixed = towtank.run(EXAMPLE.with_suffix(".yaml"), engine="ray", speed="max")
    assert (fixed.found("prebind-race"), fixed.waiting) == ([], [])


def test_search_hunts_in_a_replacement():
    class NeverGivesUp(builtin.PreBindVerdict):
        def is_bound(self, chaperon):
            return super().is_bound(chaperon) or None

    checks = ["prebind-race", "double-bind"]
    assert search(towtank.build("healthy"), 40, checks=checks, shrink=False).cases.keys() == set(checks)
    mine = in_place_of(builtin.PreBindVerdict, NeverGivesUp)
    cases = towtank.search("healthy", mine, seeds=40, checks=checks).cases
    assert list(cases) == ["double-bind"]


def test_every_class_that_can_be_replaced_is_public():
    assert all(getattr(builtin, name) is kind for name, kind in REPLACEABLE.items())


def copy_as_a_user_would(built_in):
    """A subclass that overrides every public method, and so runs each through the guard that users' code gets."""

    def passing_on(name):
        method = getattr(built_in, name)

        async def waiting(self, *arguments):
            return await method(self, *arguments)

        return waiting if method.__code__.co_flags & 0x80 else lambda self, *arguments: method(self, *arguments)

    names = [name for name, member in vars(built_in).items() if callable(member) and not name.startswith("_")]
    return type(f"My{built_in.__name__}", (built_in,), {name: passing_on(name) for name in names})


@pytest.mark.parametrize(
    "scenario",
    [
        "fleet",
        "double-bind",
        *(RECORDINGS / f"kubernetes/{name}.yaml" for name in ("constraints", "preemption", "spread")),
    ],
    ids=lambda scenario: Path(scenario).stem,
)
def test_every_built_in_class_works_as_a_users_class(scenario):
    mine = [in_place_of(built_in, copy_as_a_user_would(built_in)) for built_in in REPLACEABLE.values()]
    mine += [towtank.plugin(copy_as_a_user_would(each), "proxy", replaces=each) for each in DEFAULT_PLUGINS]
    assert towtank.run(scenario, *mine).records == towtank.run(scenario).records


def test_a_subclass_of_a_default_plugin_scores_in_its_own_way():
    class Packs(builtin.NodeResourcesFit):
        def score(self, state, pod, node):
            return 100 - super().score(state, pod, node)

    fleet = [target("t", nodes=2), pod("web", count=2, cluster="t", cpu=4, memory="16Gi")]
    assert len({each.node for each in towtank.run(*fleet).pods.values()}) == 2
    assert (
        len({each.node for each in towtank.run(*fleet, in_place_of(builtin.NodeResourcesFit, Packs)).pods.values()})
        == 1
    )


def test_a_subclass_of_the_proxy_plugin_reaches_each_targets_client():
    seen = {}

    class Counting(builtin.ProxyPlugin):
        async def pre_bind(self, state, pod, node):
            for each in self.handle.targets.values():
                seen[each.name] = len(await each.client.list(towtank.PodChaperon, pod.namespace))
            return await super().pre_bind(state, pod, node)

    run = towtank.run(target("t", count=2), pod("web"), towtank.plugin(Counting, "proxy", replaces="proxy"))
    assert (run.waiting, seen) == ([], {"t-0": 1, "t-1": 1})


def test_a_score_plugin_in_the_source_sees_each_targets_latency_and_labels():
    class NearAndGreen(towtank.Plugin):
        weight = 100

        def score(self, state, pod, node):
            there = self.handle.targets[node.name]
            return 100 - round(1000 * there.latency) if there.labels.get("power") == "green" else 0

    def cluster(name, latency, power):
        return target(
            name, latency=latency, nodes=[{"name": "n", "allocatable": {"cpu": 8}, "labels": {"power": power}}]
        )

    fleet = [cluster("nearest", "1ms", "coal"), cluster("near", "20ms", "green"), cluster("far", "90ms", "green")]
    run = towtank.run(*fleet, pod("web", count=4, memory=0), towtank.plugin(NearAndGreen, "proxy"))
    assert {each.cluster for each in run.pods.values()} == {"near"}


def test_a_controller_of_the_agent_can_be_replaced_and_may_let_api_errors_through():
    class Reporting(builtin.ChaperonController):
        async def sync(self, chaperon, pod):
            try:
                return await super().sync(chaperon, pod)
            except towtank.ApiError as error:
                if not chaperon.status.scheduled:
                    await self.set_status(
                        chaperon, builtin.PodStatus(scheduled=builtin.Condition(False, "Unschedulable", str(error)))
                    )
                raise

    assert "missing-status" in checks_of(towtank.run("missing-status"))
    assert towtank.run("missing-status", in_place_of(builtin.ChaperonController, Reporting)).findings == []


def test_an_error_in_a_step_names_the_class_and_the_line():
    class Broken(builtin.FilterVerdict):
        def has_room(self, chaperon):
            return chaperon.labels["team"]

    with pytest.raises(
        RunError, match=r"Broken, which replaces FilterVerdict in source/.* KeyError in has_room at .*:\d+"
    ):
        towtank.run("healthy", in_place_of(builtin.FilterVerdict, Broken))


class Plain(builtin.ProxyPreBind):
    def pre_bind(self, pod, target, wait):
        return None


class OtherArguments(builtin.ProxyPreBind):
    async def pre_bind(self, pod):
        return None


class Same(builtin.PreBindVerdict):
    pass


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (lambda: [towtank.plugin(Same, "proxy", replaces="PrebindVerdikt")], 'did you mean "PreBindVerdict"'),
        (lambda: [towtank.plugin(Same, "candidate", replaces="PreBindVerdict")], "with `scheduler: proxy`"),
        (lambda: [towtank.controller(Same, replaces="PreBindVerdict")], "list it under `plugins`"),
        (
            lambda: [towtank.plugin(Same, "proxy", replaces="ProxyPreBind")],
            "not a subclass of towtank.builtin.ProxyPreBind",
        ),
        (lambda: [towtank.plugin(Plain, "proxy", replaces="ProxyPreBind")], "declare it with `async def`"),
        (lambda: [towtank.plugin(OtherArguments, "proxy", replaces="ProxyPreBind")], r"\(self, pod, target, wait\)"),
        (lambda: [towtank.plugin(Same, "proxy", replaces="PreBindVerdict")] * 2, "already replaces"),
    ],
)
def test_a_replacement_that_cannot_work_is_refused(parts, message):
    with pytest.raises(InputError, match=message):
        towtank.run("healthy", *parts())


def test_a_switch_for_the_same_place_gives_a_warning_and_loses():
    with pytest.warns(UserWarning, match="--without prebind-ignores-stale"):
        run = towtank.run("prebind-race", in_place_of(builtin.PreBindVerdict, Same), fixed=True)
    assert run.found("prebind-race")


def test_a_method_that_is_never_called_gives_a_warning():
    class Sorting(towtank.Plugin):
        def queue_sort(self, one, other):
            return one.name < other.name

        def score(self, state, pod, node):
            return self.helper()

        def helper(self):
            return 1

    with pytest.warns(UserWarning) as caught:
        run = towtank.run("healthy", towtank.plugin(Sorting, "proxy"))
    [warning] = run.summary["warnings"]
    assert [str(each.message) for each in caught] == [warning]
    assert warning.startswith("towtank never calls Sorting.queue_sort")
