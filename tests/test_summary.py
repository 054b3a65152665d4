"""The summary of a test run says what was skipped for want of real programs."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = """
import pytest

@pytest.mark.skipif(True, reason="set K8S_BIN")
def test_on_etcd(): ...

def test_in_a_browser():
    pytest.skip("needs chromium")

def test_on_another_kernel():
    pytest.skip("only Linux has namespaces")
"""


def test_it_names_the_tests_and_says_how_to_get_the_programs(tmp_path):
    (tmp_path / "conftest.py").write_text(Path(__file__).with_name("conftest.py").read_text())
    (tmp_path / "test_it.py").write_text(TESTS)
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    words = [sys.executable, "-m", "pytest", "-q", "--disable-warnings"]
    said = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True).stdout
    assert "need the real Kubernetes programs:\n  test_it.py::test_on_etcd\nTo run them: micromamba create" in said
    assert "need a browser:\n  test_it.py::test_in_a_browser\nTo run them: put chromium on PATH" in said
    assert "another_kernel" not in said
