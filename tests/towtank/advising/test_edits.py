"""The form of an edit: its patch, what it does to a scenario, what it clashes with, and its commands."""

import copy
import json
import subprocess
from pathlib import Path

import pytest

from tests.support import scenario
from towtank.advising.change import Change, applied
from towtank.advising.edits import Configure, Create, patched
from towtank.advising.instructions import instructions_for, write_files
from towtank.advising.objects import manifest, manifest_of
from towtank.advising.patches import differences, patch_for, with_patch
from towtank.errors import InputError
from towtank.scenario.fleet import plan
from towtank.systems.kueue.program import KUEUE

FLEET = scenario("""
    system: multikueue
    settings: {dispatcher: Incremental}
    targets:
      - name: w
        count: 2
        queues:
          - {name: a, cohort: all, localQueues: [a], flavors: [{name: n, quota: {cpu: 1}}, {name: y, quota: {cpu: 2}}]}
          - {name: b, cohort: all, flavors: [{name: n, quota: {cpu: 3}}]}
""")
[WORKERS] = FLEET.targets


def flavors(queue):
    return queue["spec"]["resourceGroups"][0]["flavors"]


def quota(flavor, amount):
    return patched(WORKERS, "ClusterQueue", "a", lambda each: flavors(each)[flavor]["resources"][0].update(amount))


def in_spec(**fields):
    return patched(WORKERS, "ClusterQueue", "a", lambda queue: queue["spec"].update(fields))


def after(*edits):
    return applied(FLEET, [Change("", "", edits)])


A, B, C = ({"name": name, "size": 1} for name in "abc")


@pytest.mark.parametrize(
    ("old", "new", "is_merge"),
    [
        ({"a": {"x/y": 1, "kept": 2}}, {"a": {"x/y": 3, "kept": 2}}, True),
        ({"a": 1}, {"b": {"c": [A]}}, True),
        ({"l": [A, B]}, {"l": [A, B | {"size": 2, "x/~": 1}, C]}, False),
        ({"l": [A, B, C]}, {"l": [B]}, False),
        ({"l": [A, B]}, {"l": [B, A]}, False),
        ({"l": []}, {"l": [A]}, False),
        ({"l": [{"names": ["a"], "parts": [A]}]}, {"l": [{"names": ["a", "b"], "parts": [{"name": "a"}]}]}, False),
    ],
)
def test_a_patch_makes_the_one_manifest_of_the_other(old, new, is_merge):
    patch = patch_for(old, list(differences(old, new)))
    assert (with_patch(old, patch), isinstance(patch, dict)) == (new, is_merge)


def test_a_patch_fails_rather_than_change_the_entry_that_has_moved_into_its_place():
    edit, queue = quota(1, {"nominalQuota": "9"}), manifest_of(WORKERS, "ClusterQueue", "a")
    assert edit.shown == "spec.resourceGroups[0].flavors[y].resources[cpu].nominalQuota: 2 -> 9"
    reordered = copy.deepcopy(queue)
    flavors(reordered).reverse()
    with pytest.raises(InputError, match="does not fit"):
        with_patch(reordered, edit.patch)


def test_a_queue_stays_in_shorthand_until_it_needs_a_field_that_only_a_manifest_has():
    raised, weighted = quota(0, {"nominalQuota": "5", "lendingLimit": "4"}), in_spec(fairSharing={"weight": "2"})
    assert after(raised).targets[0].queues[0].flavors[0].lending_limit == {"cpu": "4"}
    for changed in (after(raised, weighted), after(weighted, raised)):
        assert [queue.name for queue in changed.targets[0].queues] == ["b"]
        things = {(type(each).__name__, each.name): each for each in plan(changed).fleet.by_name["w-1"].objects}
        queue = things["ClusterQueue", "a"]
        assert (queue.fair_weight, queue.flavors[0].quota, queue.cohort) == (2, {"cpu": 5000}, "all")
        assert things["LocalQueue", "a"].cluster_queue == "a"


def test_an_edit_to_a_configuration_is_not_hidden_by_the_scenarios_setting():
    patch = {"multiKueue": {"dispatcherName": "kueue.x-k8s.io/multikueue-dispatcher-all-at-once"}}
    settings = plan(after(Configure(WORKERS, KUEUE, patch))).fleet.by_name["w-0"].settings
    assert (settings.dispatcher, settings.workload_workers) == ("AllAtOnce", 10)


@pytest.mark.parametrize(
    ("first", "second", "clashes"),
    [
        (quota(0, {"nominalQuota": "5"}), quota(0, {"nominalQuota": "6"}), True),
        (quota(0, {"nominalQuota": "5"}), quota(1, {"nominalQuota": "5"}), False),
        (quota(0, {"nominalQuota": "5"}), in_spec(resourceGroups=[]), True),
        (quota(0, {"nominalQuota": "5"}), in_spec(queueingStrategy="StrictFIFO"), False),
        (Configure(WORKERS, KUEUE, {"a": {"b": 1}}), Configure(WORKERS, KUEUE, {"a": {"b": 1}}), False),
        (Configure(WORKERS, KUEUE, {"a": {"b": 1}}), Configure(WORKERS, KUEUE, {"a": {"b": 2}}), True),
        (Create(WORKERS, manifest("v1", "Namespace", "x")), Create(WORKERS, manifest("v1", "Namespace", "x")), True),
    ],
)
def test_edits_clash_if_they_write_to_the_same_place(first, second, clashes):
    assert first.clashes_with(second) == second.clashes_with(first) == clashes


def test_a_command_reaches_each_cluster_with_its_file_whatever_the_folder_and_the_change_are_called(tmp_path):
    folder = tmp_path / "it's $HOME, {kubectl} `x`"
    [instruction] = instructions_for(Change("../../a b", "", [quota(0, {"nominalQuota": "5"})]), folder, 7)
    write_files([instruction])
    script = f'kubectl() {{ printf \'%s\\n\' "$2" "${{7#--patch-file=}}"; }}\n{instruction.command}'
    lines = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines == ["w-0", str(folder / "edits" / "7-a-b.json"), "w-1", lines[1]]
    assert [each["op"] for each in json.loads(Path(lines[1]).read_text())] == ["test", "test", "replace"]
