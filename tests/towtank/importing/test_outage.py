"""A queue that is gone stays gone, and what an import assumed stays with its scenario."""

from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from tests.support import run
from tests.towtank.results.commands import towtank
from towtank.analysis.comparison.inputs import differences
from towtank.analysis.comparison.sides import Side
from towtank.analysis.reader import SavedRun
from towtank.cli.run import command

CASES = Path(__file__).parents[2] / "cases" / "figures" / "outage"
JOBS = ("--workload", CASES / "jobs.yaml", "--run-for", "10m")


def fleet(manager, worker):
    return "--source", f"m={CASES}/mgr.yaml", manager, "--target", f"w={CASES}/nodes.csv", worker, *JOBS


def only(*kinds):
    manifests = [each for each in yaml.safe_load_all((CASES / "main.yaml").read_text()) if each["kind"] in kinds]
    Path("left.yaml").write_text(yaml.safe_dump_all(manifests))
    return "left.yaml"


def assert_all_wait_for_their_queue(imported, told=4):
    result = run(imported.path)
    assert [job.started for job in result.jobs.values()] == [None] * 4
    for job in list(result.jobs)[:told]:
        assert "the queue small does not exist" in " ".join(result.story(job).split())
    said = " ".join([*result.summary["warnings"], *result.summary["assumptions"]])
    assert "queue 'small'" in said or "admits nothing to it (default/small)" in said


def test_with_their_queue_the_jobs_start(importing):
    result = run(importing(*fleet(CASES / "main.yaml", CASES / "main.yaml")).path)
    assert sorted(round(job.started / 600) for job in result.jobs.values()) == [0, 0, 1, 1]
    assert result.summary["warnings"] == []


@pytest.mark.parametrize(("after", "status"), [("main.yaml", 0), ("nolq.yaml", 1), ("noq.yaml", 1)])
def test_the_gate_fails_a_change_that_deletes_the_queue(importing, after, status):
    Path("before.yaml").write_text(Path(importing(*fleet(CASES / "main.yaml", CASES / "main.yaml")).path).read_text())
    changed = importing(*fleet(CASES / after, CASES / after)).path
    result = towtank("compare", "before.yaml", changed, "--seeds", 2, "--workers", 1, "--threshold", "10%")
    assert (result[0], "work undone" in result[1].rpartition("\n\n")[2]) == (status, status == 1)
    assert [row for row in result[1].splitlines() if row.rstrip().endswith("  better")] == []


@pytest.mark.parametrize("gone", ["nolq.yaml", "noq.yaml"])
@pytest.mark.parametrize("where", ["manager", "worker", "both"])
def test_without_it_on_either_side_none_does(importing, gone, where):
    files = (CASES / (gone if where in (side, "both") else "main.yaml") for side in ("manager", "worker"))
    # If only the worker lacks it, two jobs hold the manager's quota for good, and the others wait for that.
    assert_all_wait_for_their_queue(importing(*fleet(*files)), told=2 if where == "worker" else 4)


@pytest.mark.parametrize("left", [("ResourceFlavor", "ClusterQueue"), ("LocalQueue",), ("ResourceFlavor",)])
def test_nor_when_the_last_queue_of_a_kind_is_gone(importing, left):
    assert_all_wait_for_their_queue(importing(*fleet(only(*left), only(*left))))
    # In a lone cluster, and in the source of Admiralty.
    assert_all_wait_for_their_queue(importing("--source", CASES / "nodes.csv", only(*left), *JOBS))
    assert_all_wait_for_their_queue(importing("--source", only(*left), "--target", f"w={CASES}/nodes.csv", *JOBS))


def test_nor_when_a_manager_has_nothing_left_but_its_workers(importing):
    assert_all_wait_for_their_queue(
        importing("--source", CASES / "mgr.yaml", "--target", f"w={CASES}/nodes.csv", *JOBS)
    )


def test_files_without_a_trace_of_kueue_are_supplied_queues_and_told_so(importing):
    result = run(importing("--target", f"w={CASES}/nodes.csv", *JOBS).path, system="multikueue")
    assert all(job.started for job in result.jobs.values())
    assert "the fleet has none, so each worker gets a queue 'small'" in result.summary["warnings"][0]
    assert any("no quota is assumed (default/small)" in each for each in result.summary["assumptions"])


def test_every_run_shows_what_the_import_assumed_and_no_comparison_takes_it_for_an_input(importing):
    sides = []
    for name, more in (("a", ()), ("b", ("limits.yaml",))):
        limits = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: caps}}"
        imported = importing("--workload", CASES / "jobs.yaml", *more, limits_yaml=limits)
        said = [warning.removeprefix("towtank: warning: ") for warning in imported.warnings]
        screen = CliRunner().invoke(command, [str(imported.path), "--out", name], catch_exceptions=False).stdout
        saved = SavedRun(name)
        assert saved.summary["assumptions"] == imported.data["assumptions"] == run(Path(name)).summary["assumptions"]
        assert said == saved.summary["assumptions"][: len(said)]
        assert all(f"Assumed: {each}" in " ".join(screen.split()) for each in said)
        sides.append(Side.of_folder(saved))
    assert ["PodDisruptionBudget" in str(side.summary["assumptions"]) for side in sides] == [False, True]
    assert differences(*sides) == []
