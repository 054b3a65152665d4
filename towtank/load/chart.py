"""Adds queue latency over the fleet's time to locust's pages, whose own charts go by the wall clock."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from towtank.actors.generated import service_pb2 as pb
from towtank.analysis.latency import peaks

_WIDTH, _HEIGHT, _LEFT, _TOP, _PLOT_WIDTH, _PLOT_HEIGHT, _TICKS = 900, 270, 64, 10, 800, 220, 4
_STYLE = "background:#fff;color:#222;font:14px sans-serif;max-width:1100px;margin:0 auto;padding:8px 24px"
_ROOT = '<div id="root">'
_FRAME = (
    '<iframe src="queue-latency" title="Queue latency over time" style="width:100%;height:460px;border:0"></iframe>'
)


def chart(latencies: Sequence[tuple[float, float]], stalls: Iterable[pb.Stats.Stall], now: float) -> str:
    """`latencies` has each pod's time of creation and its queue latency. Returns HTML that needs no script."""
    if not latencies:
        return f'<section id="queue-latency" style="{_STYLE}"><h2>Queue latency over time</h2>No pods yet.</section>'
    start = min(created for created, _ in latencies)
    length, highest = max(now - start, 1.0), max(0.1, *(latency for _, latency in latencies))

    def x(at: float) -> float:
        return round(_LEFT + _PLOT_WIDTH * max(0.0, at - start) / length, 1)

    def y(latency: float) -> float:
        return round(_TOP + _PLOT_HEIGHT * (1 - latency / highest), 1)

    shapes = [
        f'<rect class="stall" x="{x(stall.start)}" y="{_TOP}" width="{max(1.0, x(stall.end) - x(stall.start)):.1f}" '
        f'height="{_PLOT_HEIGHT}" fill="#d13b3b" opacity="0.2"><title>'
        f"{escape(f'{stall.cause}: {stall.pod} waited for {stall.cluster}')}</title></rect>"
        for stall in stalls
        if stall.end > start
    ]
    stalled = len(shapes)
    for share in (tick / _TICKS for tick in range(_TICKS + 1)):
        at, latency = start + share * length, share * highest
        shapes += [
            f'<path d="M{_LEFT} {y(latency)}h{_PLOT_WIDTH}" stroke="#ddd"/>',
            f'<text x="{_LEFT - 8}" y="{y(latency) + 4}" text-anchor="end">{latency:,.{2 * (highest < 10)}f} s</text>',
            f'<text x="{x(at)}" y="{_TOP + _PLOT_HEIGHT + 22}" text-anchor="middle">{at:,.0f} s</text>',
        ]
    shapes += [f'<circle cx="{x(at)}" cy="{y(latency)}" r="3" fill="#3b7dd0"/>' for at, latency in peaks(latencies)]
    return (
        f'<section id="queue-latency" style="{_STYLE}"><h2>Queue latency over time</h2>'
        f"<p>{len(latencies):,} pods, each at its creation by the fleet's clock. A pod that is still queued has "
        f"its wait so far. Red marks the stalls ({stalled:,}), in which the scheduler waited in vain for a target.</p>"
        f'<svg role="img" aria-label="Queue latency over time" viewBox="0 0 {_WIDTH} {_HEIGHT}" font-size="12">'
        f"{''.join(shapes)}</svg></section>"
    )


def add_to_pages(environment: Any, draw: Callable[[], str]) -> None:
    """Put the chart on the web page, in the report that it offers, and in the file of `--html`."""

    def add_to_file(**_: object) -> None:
        if (name := getattr(environment.parsed_options, "html_file", None)) and (path := Path(name)).exists():
            path.write_text(_before(_ROOT, path.read_text(encoding="utf-8"), draw()), encoding="utf-8")

    environment.events.quit.add_listener(add_to_file)
    if (web_ui := environment.web_ui) is None:
        return
    # Flask comes with locust.
    from flask import request

    def add_to_page(response: Any) -> Any:
        view = (request.endpoint or "").rpartition(".")[2]
        if response.status_code == 200 and view in ("index", "stats_report"):
            tag, html = ("</body>", _FRAME) if view == "index" else (_ROOT, draw())
            response.set_data(_before(tag, response.get_data(as_text=True), html))
        return response

    @web_ui.auth_required_if_enabled  # type: ignore[untyped-decorator]
    def queue_latency() -> str:
        return f'<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="3">{draw()}'

    web_ui.app.add_url_rule(f"{environment.parsed_options.web_base_path}/queue-latency", view_func=queue_latency)
    web_ui.app.after_request(add_to_page)


def _before(tag: str, page: str, html: str) -> str:
    start, found, rest = page.rpartition(tag)
    return start + html + tag + rest if found else page
