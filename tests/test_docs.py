"""The manual's links lead somewhere, and its tables are those of the code."""

import re
from pathlib import Path

import pytest

from bench.doc_tables import PAGE, with_tables

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *(page for folder in ("docs", "bench", "tests") for page in (ROOT / folder).rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_tables_of_causes_and_checks_are_current():
    assert "| `prebind-race` |" in PAGE.read_text()
    assert PAGE.read_text() == with_tables(PAGE.read_text())
