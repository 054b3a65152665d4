"""One pod's story over all clusters. See docs/explain.md."""

from collections.abc import Iterable

from towtank.analysis.stories.story import tell
from towtank.clusters.fleet.log import Record
from towtank.report.story import story_lines
from towtank.terminal import printable

__all__ = ["story_text"]


def story_text(
    records: Iterable[Record], pod: str, *, switches: Iterable[str] = (), attempts: bool = False, width: int = 100
) -> str:
    """What `towtank explain` prints. `switches` were on, so they are not offered as cures. Raises InputError."""
    lines = story_lines(tell(records, pod, switches=switches), attempts=attempts, width=width)
    return "\n".join(printable(line.text) for line in lines)
