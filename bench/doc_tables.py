"""Writes the tables of docs/causes.md from the code: python -m bench.doc_tables"""

import re
from pathlib import Path

from towtank.analysis.registry import CHECKS, KINDS

PAGE = Path(__file__).parents[1] / "docs" / "causes.md"


def with_tables(page: str) -> str:
    causes = {name: kind.meaning.replace("{targets}", f"a {kind.place}") for name, kind in KINDS.items()}
    for heading, meanings in (("Cause", causes), ("Check", {name: check.meaning for name, check in CHECKS.items()})):
        rows = "".join(f"| `{name}` | {text[0].upper()}{text[1:]} |\n" for name, text in sorted(meanings.items()))
        before, after = re.split(rf"(?<=\| {heading} \| Meaning \|\n\|---\|---\|\n)(?:\|.*\n)*", page, maxsplit=1)
        page = before + rows + after
    return page


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
