"""Runs the `towtank` command in this process."""

import io
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from unittest import mock

import pytest

from towtank import cli
from towtank.running import batch
from towtank.scenario.model import Scenario

# Markup for a browser, plotly, rich, a terminal, a spreadsheet and a code host.
HOSTILE = '=cmd|</script><img src=//x.invalid/a onerror="window.hit=1"><a href="//x.invalid">[red]@all`\x1b[2J%{x}'


def towtank(*words):
    """Its exit status, its output and its errors."""
    out, err = io.StringIO(), io.StringIO()
    arguments = mock.patch.object(sys, "argv", ["towtank", *map(str, words)])
    with arguments, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ending:
        cli.main()
    return ending.value.code, out.getvalue(), err.getvalue()


@contextmanager
def remembering_runs():
    """Commands that set many scenarios against one baseline run it only once. A seed fixes a run."""
    runs, run_in_memory = {}, batch.run_in_memory

    def remembered(scenario, bare=None):
        if (key := (scenario.to_yaml(), bare)) not in runs:
            runs[key] = run_in_memory(scenario, bare)
        return runs[key]

    with mock.patch.object(batch, "run_in_memory", remembered):
        yield


def hostile_scenario():
    """The text is the scenario's name, a refusal in a target, and a failed bind's message."""
    nodes = [{"name": "node", "allocatable": {"cpu": 4}}]
    webhook = {"name": "policy", "operations": ["create"], "matchLabels": {}, "message": HOSTILE}
    return Scenario.parse(
        {
            "apiVersion": "towtank/v1",
            "name": HOSTILE,
            "description": HOSTILE,
            "until": "40s",
            "targets": [{"name": "strict", "nodes": nodes, "webhooks": [webhook]}, {"name": "flaky", "nodes": nodes}],
            "workload": [{"name": "web"}, {"name": "plain", "cluster": "flaky", "at": "1s"}],
            "events": [{"cluster": "flaky", "fault": {"effect": "error", "verbs": ["bind"], "message": HOSTILE}}],
        }
    )
