"""The release that speed is compared with, taken from the repository's own history."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

RELEASE = "df26a15"
CHECKOUT = Path(__file__).parents[2]


@contextmanager
def release_source() -> Iterator[Path | None]:
    """A temporary folder with its source, or None where there is no git or the history does not reach back to it."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            yield None
            return
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
        yield Path(folder)
