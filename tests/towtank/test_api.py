import subprocess
import sys

import pytest

import towtank
from towtank import InputError, event, log, pod, target


def test_importing_towtank_imports_nothing_else_of_it():
    code = "import sys, towtank; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.startswith(("towtank.", "clusters", "actors", "pydantic", "ray"))] == []


def test_every_public_name_is_there_and_no_module_hides_one():
    import pkgutil

    assert all(getattr(towtank, name) for name in towtank.__all__)
    assert not {module.name for module in pkgutil.iter_modules(towtank.__path__)} & set(towtank.__all__) - {"builtin"}
    with pytest.raises(AttributeError):
        towtank.Session  # noqa: B018


def test_a_failed_bind_returns_the_pod_to_the_queue():
    run = towtank.run(target("eu"), pod("web", cluster="eu", at=1), event(0, "eu", fail_binds=1))
    assert run.pod("web").attempts == 2
    assert run.findings == []
    assert [record.point for record in run.log(log.BindingEnded, pod="web")] == ["Bind", ""]


def test_parts_of_every_sort_add_up(tmp_path):
    (tmp_path / "fleet.yaml").write_text("apiVersion: towtank/v1\nsettings: {settle: 1s}\nseed: 4\n")
    scenario = towtank.build(
        tmp_path / "fleet.yaml",
        "healthy",
        "workload: [{name: from-text}]",
        {"settings": {"heartbeat": "never"}, "seed": 7},
        pod("last", run_for="1m"),
        targets=5,
        with_="hardened",
        until="90s",
    )
    assert [group.name for group in scenario.workload][-2:] == ["from-text", "last"]
    assert scenario.settings == {"settle": "1s", "heartbeat": "never"}
    assert (scenario.seed, scenario.until, scenario.with_, scenario.targets[0].count) == (7, 90, ["hardened"], 5)


def test_a_run_answers_questions():
    run = towtank.run(target("eu", cpu=4), pod("web", count=3), pod("huge", cpu=64), until=30)
    assert run.waiting == ["huge"]
    assert run.scheduling_latency(100) == run.scheduling_latency(50, "huge") == 30
    assert run.queue_latency(99) == pytest.approx(run.summary["queueLatency"]["p99"], abs=0.001)
    assert run.scheduling_latency(100, "web") == max(run.pod(f"web-{index}").scheduled for index in range(3))
    assert "huge" in run.story("huge")


def test_a_misspelt_question_is_an_error_rather_than_an_empty_answer():
    run = towtank.run(target("eu"), pod("web"))
    for ask, hint in (
        (lambda: run.found("prebind_race"), "prebind-race"),
        (lambda: run.pod("wbe"), "web"),
        (lambda: run.log(log.Waited, outcom="bound"), "outcome"),
        (lambda: run.queue_latency(99, "wep"), "web"),
        (lambda: run.queue_latency(0.99), "such as 99"),
    ):
        with pytest.raises(InputError, match=hint):
            ask()


def test_a_result_folder_replays_and_stands_in_for_the_log(tmp_path):
    first = towtank.run("healthy", seed=3, out=tmp_path / "out", keep_log=False)
    again = towtank.run(tmp_path / "out")
    assert again.pods == first.pods
    assert first.records == []
    assert first.story("web-0") == again.story("web-0")


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        (["helthy"], {}, 'did you mean "healthy"'),
        ([target("eu"), pod("web", run_fr=1)], {}, r"workload\[0\].run_fr: unknown key"),
        (["targets: [{name: eu}]\nworkload: [{name: a, cluster: us}]"], {}, r"<text>:2: workload\[0\].cluster"),
        (["healthy"], {"engine": "rey"}, 'did you mean "ray"'),
        (["healthy"], {"speed": 0}, "above zero"),
        ([42], {}, "no part of a scenario"),
    ],
)
def test_bad_input_says_what_is_wrong(parts, options, message):
    with pytest.raises(InputError, match=message):
        towtank.run(*parts, **options)


def test_a_field_that_is_not_modelled_is_warned_of():
    with pytest.warns(UserWarning, match="runtimeClassName"):
        towtank.build(target("eu"), pod("web", spec={"runtimeClassName": "kata"}))


def test_a_check_of_ours_is_written_down_by_its_public_name():
    scenario = towtank.build("healthy", towtank.check(towtank.StuckPod))
    assert [each.use for each in scenario.checks] == ["towtank:StuckPod"]
