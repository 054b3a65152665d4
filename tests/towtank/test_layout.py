"""A system's concepts stay in that system's packages."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("folder", ["clusters/sim", "clusters/kube", "towtank/analysis"])
def test_shared_code_names_no_system(folder):
    files = [path for path in (ROOT / folder).rglob("*.py") if "systems" not in path.relative_to(ROOT).parts]
    assert files
    naming = [str(path) for path in files if re.search("admiralty|chaperon|kueue", path.read_text(), re.IGNORECASE)]
    assert naming == []
