from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest
import yaml
from click.testing import CliRunner

from towtank.cli.importing import command


@dataclass
class Imported:
    path: Path
    text: str
    said: str
    warnings: list

    @property
    def data(self):
        return yaml.safe_load(self.text)

    @property
    def workload(self):
        return {entry["name"]: entry for entry in self.data["workload"]}

    def target(self, name):
        return next(target for target in self.data["targets"] if target["name"] == name)

    def warned(self, *words):
        """How many warnings have all these words."""
        return sum(all(word in warning for word in words) for warning in self.warnings)


@pytest.fixture
def dumps():
    return Path(__file__).parent / "dumps"


@pytest.fixture
def importing(tmp_path, monkeypatch):
    """Runs `towtank import` in an empty folder. `w_yaml="..."` first writes that text to w.yaml."""
    monkeypatch.chdir(tmp_path)

    def run(*words, stdin=None, **files):
        for name, text in files.items():
            Path(name.replace("_", ".")).write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        out = tmp_path / "out.yaml"
        arguments = [*map(str, words), "--out", str(out), "--force"]
        result = CliRunner().invoke(command, arguments, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return Imported(out, out.read_text(encoding="utf-8"), result.stdout, result.stderr.splitlines())

    return run
