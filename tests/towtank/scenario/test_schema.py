import json

import pytest
import yaml
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from tests.support import RECORDINGS
from towtank.cli.importing import command
from towtank.scenario.load import built_in
from towtank.scenario.schema import SCHEMA_FILE, schema_text


@pytest.fixture(scope="module")
def validator():
    return Draft202012Validator(json.loads(schema_text()))


def test_the_committed_schema_is_the_one_that_the_command_prints():
    printed = CliRunner().invoke(command, ["--schema"]).stdout
    in_step = SCHEMA_FILE.read_text(encoding="utf-8") == printed
    assert in_step, "run: python -m towtank.scenario.schema"


def test_it_is_a_schema_that_accepts_every_scenario_that_we_ship(validator):
    Draft202012Validator.check_schema(validator.schema)
    # A history's YAML holds the manifests of its cluster.
    recorded = [path for path in RECORDINGS.glob("*/*.yaml") if path.parent.name != "histories"]
    for path in (*built_in().values(), *recorded):
        assert [error.message for error in validator.iter_errors(yaml.safe_load(path.read_text()))] == [], path


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("workload: [{name: a, labels: , spec: {containers: [{image: x}], runtimeClassName: y}}]", True),
        ("settings: {heartbeat: never, parallelism: 4}", True),
        ("workload: [{name: a, runfor: 1m}]", False),
        ("settings: {hartbeat: never}", False),
        ("with: [no-such-switch]", False),
        ("targets: [{name: a, count: many}]", False),
    ],
)
def test_it_agrees_with_the_loader(validator, text, valid):
    assert validator.is_valid(yaml.safe_load(f"apiVersion: towtank/v1\n{text}")) == valid
