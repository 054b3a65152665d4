import gzip
import io
import json
import tracemalloc

import pytest
import yaml

from towtank.errors import InputError
from towtank.files.documents import parse_documents, stream_objects
from towtank.files.json_reader import is_json
from towtank.files.limits import MAX_DEPTH, MAX_SCENARIO_BYTES
from towtank.files.text import read_stream
from towtank.scenario.load import load_scenario

CLEAN = """\
apiVersion: towtank/v1
description: Zürich 🚢
targets:
  - name: eu
    nodes:
      - {name: a, allocatable: {cpu: 4, memory: 1Gi}, labels: {spot: "yes", version: "1.30"}}
      - {name: b, allocatable: {cpu: 4, memory: 1Gi}, labels: {spot: "yes", version: "1.30"}}
"""
ANCHORED = CLEAN.replace("- {name: a", "- &node {name: a").rpartition("      - ")[0] + "      - {<<: *node, name: b}\n"


@pytest.fixture
def load(tmp_path):
    def read(content):
        (path := tmp_path / "s.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_scenario(path).to_data()

    return read


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace("\n", "\r") + "\x1a",
        f"---\n---\n# nothing\n---\n{CLEAN}...\n---\n",
        CLEAN.replace('"', ""),
        ANCHORED,
        json.dumps(yaml.safe_load(CLEAN), indent="\t"),
        json.dumps(yaml.safe_load(CLEAN), ensure_ascii=False).replace('"1.30"', "1.30,"),
        json.dumps(yaml.safe_load(CLEAN), ensure_ascii=False, indent=2).replace('"eu",', "eu,  # Europe"),
    ],
)
def test_a_scenario_as_people_save_it_reads_like_a_clean_one(load, saved):
    assert load(saved) == load(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["a: é\n", "{a: [[{}]]}\n", "name,cpu\nŁódź,1\n", "# coding: cp1252\n# Zürich 東京\n"])
def test_short_text_with_few_letters_beyond_ascii_comes_out_as_it_was_written(text, encoding):
    assert read_stream(io.BytesIO(text.encode(encoding)), "pipe", 2**20) == text


def test_json_is_json_wherever_it_is_cut_short():
    text = json.dumps({"a": [-1.5e-20, 0, True, False, None], "b": {"#, ]": '\\"🚢\n'}}, indent=1)
    assert all(is_json(text[:end]) for end in range(text.index('"') + 1, len(text) + 1))


@pytest.mark.parametrize("text", ["kind: Pod\nkind: Pod", '{"kind": "Pod", "kind": "Pod"}'])
def test_a_key_repeated_with_one_value_passes_in_a_manifest_but_not_in_a_scenario(load, text):
    assert [document.data for document in stream_objects(text, "chart.yaml")] == [{"kind": "Pod"}]
    with pytest.raises(InputError, match="kind: this key is repeated"):
        load(text)


def bomb(levels):
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(levels))


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace("🚢", "").encode("cp1252"), "s.yaml:2: this is not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0), "unpack it"),
        (CLEAN.replace("    nodes", "\tnodes"), "s.yaml:5: .*not tabs"),
        (CLEAN.replace("Zürich", "\x1b[0m"), r"s.yaml:2: .*U\+001B"),
        (CLEAN + "targets: []", "s.yaml:8: targets: this key is repeated"),
        ('{"seed": 1, "seed": 2}', "seed: this key is repeated"),
        (json.dumps(yaml.safe_load(CLEAN))[:-9], "cut short"),
        (CLEAN.replace("b, allocatable: {cpu: 4", "b, allocatable: {cpu: x"), r"s.yaml:7: targets\[0\].nodes\[1\]"),
        ("kind: Pod\napiVersion: v1", "towtank import"),
        ("a: &a [*a]", "refers to itself"),
        (bomb(30), "aliases expand to more than"),
        ("a: " + "[" * 100_000, "levels deep"),
        ('{"a": ' + "[" * 100_000, "levels deep"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "levels deep"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_is_refused_with_the_cause(load, saved, message):
    with pytest.raises(InputError, match=message):
        load(saved)


@pytest.mark.parametrize("start", ["a: %s", '{"a": %s}'])
def test_nesting_is_read_up_to_the_limit_and_no_further(start):
    assert parse_documents(start % ("[" * (MAX_DEPTH - 1) + "]" * (MAX_DEPTH - 1)), "f")
    with pytest.raises(InputError, match="levels deep"):
        parse_documents(start % ("[" * MAX_DEPTH + "]" * MAX_DEPTH), "f")


def test_a_file_or_a_pipe_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "big.yaml").open("wb") as file:
        file.truncate(MAX_SCENARIO_BYTES + 1)
    with pytest.raises(InputError, match="larger than 128 MiB"):
        load_scenario(tmp_path / "big.yaml")
    with pytest.raises(InputError, match="larger than 1 MiB"):
        read_stream(io.BytesIO(bytes(2**21)), "pipe", 2**20)


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_lists_that_were_appended_to_one_file_all_count(dump):
    listed = dump({"items": [{"kind": "Pod"}], "kind": "List"})
    assert len(list(stream_objects(listed + listed, "f"))) == 2


def test_a_dump_is_never_held_as_data_all_at_once():
    text = "items:\n" + "- {kind: Pod, spec: {containers: [{name: a, image: b}]}}\n" * 3000
    tracemalloc.start()
    try:
        count = sum(1 for _ in stream_objects(text, "f"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 3000
    assert peak < len(text)
