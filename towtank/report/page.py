"""Writes one self-contained HTML file: styles, data, plotly.js and the script that draws the page.

Data reaches the page as JSON, and the scripts put it there only as text. Its Content-Security-Policy forbids
every request.
"""

import html
import importlib.util
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from towtank.errors import RunError
from towtank.files.atomic import replacing

_ASSETS = Path(__file__).parent / "assets"
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_OPENING = '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="towtank {}">\n'


def write_page(path: Path, kind: str, title: str, data: Mapping[str, Any], scripts: Sequence[str]) -> None:
    # With "<" escaped, no string in the data can close the script element.
    payload = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    head = (
        f'{_OPENING.format(kind)}<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n<link rel="icon" href="data:,">\n'
        f"<title>{html.escape(title)}</title>\n<style>\n{_asset('page.css')}</style>\n"
        "<body>\n<noscript>This page is drawn by JavaScript. It makes no network request.</noscript>\n<main></main>\n"
        f'<script type="application/json" id="data">{payload}</script>\n<script>'
    )
    library = _plotly()
    own = "\n".join(map(_asset, ("page.js", "draw.js", *scripts)))
    with replacing(path) as file:
        file.write(head.encode(errors="replace"))
        file.write(library)
        file.write(f'</script>\n<script>\n"use strict";\n{own}</script>\n</body>\n</html>\n'.encode())


def is_page(path: Path, kind: str) -> bool:
    """Whether `write_page` wrote this file, as a page of this kind."""
    opening = _OPENING.format(kind).encode()
    with path.open("rb") as file:
        return file.read(len(opening)) == opening


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _plotly() -> bytes:
    """Found without importing the package, which would take longer than a small run."""
    spec = importlib.util.find_spec("plotly")
    if spec is None or spec.origin is None:
        raise RunError("the report needs the package plotly, which is not installed; install towtank again")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
