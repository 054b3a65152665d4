"""`towtank replay --threshold` as the check of a pull request."""

import json

import pytest
import yaml

import towtank
from tests.towtank.replaying.dumps import Job, at, cluster_queue, kueue, local_queue, short_forecasts, write_dump  # noqa: F401
from tests.towtank.results import commands
from towtank.importing.history import History, ObservedJob
from towtank.replaying.effect import Effect
from towtank.replaying.plays import Play, PlayedJob, Stint
from towtank.replaying.waits import Measure

# The second job of ads waits 50 s for the first.
JOBS = [Job("ads", 0, 1, 60), Job("ads", 10, 61, 90), Job("web", 5, 6, 30)]
CHECK = {"admissionChecks": [{"name": "budget"}]}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gate(tmp_path, *manifests, jobs=JOBS, **flags):
    (tmp_path / "pr.yaml").write_text(yaml.safe_dump_all(manifests, sort_keys=False))
    dump = write_dump(tmp_path / "dump.json", jobs)
    return towtank.replay(dump, apply=["pr.yaml"] * bool(manifests), threshold=10, seeds=2, **flags)


def line_with(tmp_path, text):
    lines = (tmp_path / "pr.yaml").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize(
    ("manifests", "why", "culprit"),
    [
        ([cluster_queue("ads", stopPolicy="Hold")], "ClusterQueue ads is on hold", "stopPolicy"),
        ([local_queue("ads", stopPolicy="HoldAndDrain")], "LocalQueue is on hold", "stopPolicy"),
        ([cluster_queue("ads", flavor="h200")], "ResourceFlavor h200, which does not exist", "h200"),
        (
            [kueue("ResourceFlavor", "ads", nodeLabels={"pool": "a"}, topologyName="racks")],
            "Topology racks, which does not exist",
            "racks",
        ),
        ([cluster_queue("ads", admissionChecksStrategy=CHECK)], "AdmissionCheck budget, which does not", "budget"),
        # A field that is gone has the line of the one above it.
        ([cluster_queue("ads", namespaceSelector=None)], "has no namespaceSelector", "spec"),
        ([cluster_queue("ads", namespaceSelector={"matchLabels": {"tier": "gold"}})], "does not select ads", "gold"),
        ([local_queue("ads", clusterQueue="adverts")], "ClusterQueue adverts does not exist", "adverts"),
        (
            [kueue("Cohort", "ads", parentName="sales"), kueue("Cohort", "sales", parentName="ads")],
            "each other's parents",
            "parentName: sales",
        ),
    ],
    ids=["hold", "local-hold", "flavor", "topology", "check", "no-selector", "narrow-selector", "repointed", "cycle"],
)
def test_a_change_that_stops_a_team_fails_and_names_the_team_and_the_line(tmp_path, manifests, why, culprit):
    result = gate(tmp_path, *manifests)
    [failure] = result["regressions"]
    assert failure.startswith("ads/main is stopped")
    assert why in failure
    assert f"see pr.yaml:{line_with(tmp_path, culprit)} " in failure
    # The plays bear it out.
    assert result["change"]["teams"]["ads/main"]["undone"] == {"replayed": 0, "changed": 2}
    assert {"team": "ads/main", "side": "changed", "figure": "mean"} in result["lowerBounds"]
    assert result["change"]["teams"]["web/main"]["verdict"] == ""


@pytest.mark.parametrize("name", ["ClusterQueue/ads", "LocalQueue/ads/main", "ResourceFlavor/ads"])
def test_a_deletion_that_stops_a_team_fails_and_is_named(tmp_path, name):
    [failure] = gate(tmp_path, delete=name)["regressions"]
    assert failure.startswith("ads/main is stopped")
    assert failure.endswith(f"see the deletion of the {name.replace('/', ' ', 1)}")


@pytest.mark.parametrize("spec", [{"stopPolicy": "Hold"}, {"resourceGroups": []}, {"gpus": 0, "cohortName": None}])
def test_a_team_is_stopped_even_if_it_has_no_job_in_the_history(tmp_path, spec):
    [failure] = gate(tmp_path, cluster_queue("web", **spec), jobs=JOBS[:2])["regressions"]
    assert failure.startswith("web/main is stopped")


def test_a_quota_that_is_too_small_for_a_teams_jobs_fails_and_names_its_line(tmp_path):
    [failure] = gate(tmp_path, cluster_queue("ads", gpus=2), cluster_queue("web", gpus=8))["regressions"]
    assert failure.startswith("ads/main: 2 of its jobs would be left undone, against 0")
    assert f"see pr.yaml:{line_with(tmp_path, 'nominalQuota: 2')} " in failure
    assert "ClusterQueue web" not in failure


def test_a_flavor_that_is_renamed_under_a_running_job_stops_its_team(tmp_path):
    jobs = [Job("ads", 0, 1, None), Job("ads", 10, None, None), Job("web", 35, 36, 60)]
    [failure] = gate(tmp_path, cluster_queue("ads", flavor="h200"), jobs=jobs, since=at(30))["regressions"]
    assert failure.startswith("ads/main is stopped")


def test_a_configuration_that_leaves_out_a_teams_namespace_fails(tmp_path):
    kind = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"}
    without_ads = {
        "key": "kubernetes.io/metadata.name",
        "operator": "NotIn",
        "values": ["ads", "kube-system", "kueue-system"],
    }
    result = gate(tmp_path, kind | {"managedJobsNamespaceSelector": {"matchExpressions": [without_ads]}})
    [failure] = result["regressions"]
    assert failure.startswith("ads/main: 2 of its jobs would be left undone")
    assert "see pr.yaml:" in failure


def test_a_job_that_passes_by_its_queue_waits_less_and_fails():
    def plays(waited, *, queued):
        job = PlayedJob("ads", 0, "finished", waited, stints=[Stint(waited, waited)], queued=queued)
        return [Play({"seed": seed, "modelSeconds": 99, "teams": {}}, {"job": job}, {}) for seed in (1, 2)]

    history = History(0, 99, [ObservedJob("job", "job", "ads", "ads", 0, 50, "finished")])
    effect = Effect(Measure(history), plays(50, queued=True), plays(0, queued=False), None)
    assert effect.verdict_of("ads") == "worse"
    assert effect.harm(10) == (["ads: 1 of its jobs would pass by its queue, and no quota would hold them"], [])


def test_a_configuration_that_drops_the_kind_of_the_jobs_fails(tmp_path):
    kind = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"}
    result = gate(tmp_path, kind | {"integrations": {"frameworks": ["pod"]}}, since=at(8))
    assert result["regressions"][0].startswith("ads/main: ")
    assert "see pr.yaml:" in result["regressions"][0]


def test_a_change_of_an_immutable_field_is_named(tmp_path):
    [warning] = gate(tmp_path, local_queue("web", clusterQueue="ads"))["change"]["warnings"]
    assert f"will refuse pr.yaml:{line_with(tmp_path, 'clusterQueue')} " in warning


def test_more_quota_passes_and_shows_the_gain(tmp_path):
    result = gate(tmp_path, cluster_queue("ads", gpus=8))
    assert result["regressions"] == []
    assert result["teams"]["ads/main"]["changed"]["mean"] == pytest.approx(1, abs=0.5)
    low, high = result["change"]["teams"]["ads/main"]["intervals"]["mean"]
    assert low < -25 < high < 0


def test_more_load_fails_where_it_makes_a_team_wait(tmp_path):
    assert any(each.startswith("ads/main: the mean wait") for each in gate(tmp_path, load=2)["regressions"])


def test_harm_that_would_come_only_after_the_dump_fails_too(tmp_path):
    # Two jobs of 2 GPUs have just come, and find the quota in use. With half of it, they would take turns.
    jobs = [Job("web", 0, 1, 300), Job("ads", 280, 281, None, 2), *[Job("ads", 299, None, None, 2)] * 2]
    result = gate(tmp_path, cluster_queue("ads", gpus=2), jobs=jobs)
    waits = result["teams"]["ads/main"]
    assert waits["changed"]["mean"] == pytest.approx(waits["replayed"]["mean"], abs=0.5)
    assert any(each.startswith("ads/main: the mean wait") for each in result["regressions"])


def test_an_untrusted_replay_passes_only_what_changes_nothing(tmp_path):
    unexplained = [Job("ads", 0, 500, 560)]
    [failure] = gate(tmp_path, cluster_queue("ads", gpus=8), jobs=unexplained)["regressions"]
    assert "not trusted" in failure
    assert gate(tmp_path, cluster_queue("ads"), jobs=unexplained)["regressions"] == []


def test_the_command_exits_with_1_and_keeps_a_files_name_as_text(tmp_path):
    name = "@all[x](y)|`\x1b[2J<img>.yaml"
    (tmp_path / name).write_text(json.dumps(local_queue("ads", stopPolicy="Hold")))
    words = ["replay", write_dump(tmp_path / "dump.json", JOBS), "--apply", name, "--seeds=2", "--threshold=10%"]
    status, screen, _ = commands.towtank(*words)
    assert status == 1
    assert "see @all[x](y)|`\\x1b[2J<img>.yaml:1 (spec.stopPolicy of the LocalQueue ads/main)" in screen
    status, markdown, _ = commands.towtank(*words, "--markdown")
    assert status == 1
    assert "see `` @all[x](y)|`\\x1b[2J<img>.yaml:1 ``" in markdown
    assert "| `` @all[x](y)\\|`\\x1b[2J<img>.yaml:1 `` |" in markdown
    assert "<img>" not in (tmp_path / "runs" / "dump-replay-1" / "report.html").read_text()[:100_000]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "kubectl get"),
        (["dump.json", "--threshold=10%"], "give one with --apply"),
        (["dump.json", "--load=2", "--threshold=10%", "--seeds=1"], "one seed shows nothing"),
        (["dump.json", "--seeds=0"], "--seeds"),
        (["dump.json", "--since=yesterday"], "is not a time"),
        (["dump.json", "--delete=node/node"], "the cluster has no node"),
        (["dump.json", "--delete=ConfigMap/kueue-system/kueue-manager-config"], "cannot be deleted"),
        (["dump.json", "--load=0"], "--load"),
    ],
)
def test_bad_flags_are_refused_and_leave_no_folder(tmp_path, words, message):
    write_dump(tmp_path / "dump.json", JOBS)
    status, _, errors = commands.towtank("replay", *words)
    assert (status, message in errors, (tmp_path / "runs").exists()) == (2, True, False)
