// Draws a timeline: lanes of labelled bars, with marks on them. timeline.js fills it for a pod, and job.js for a job.
// A bar has a `name` for the legend, a `lane`, `start`, `end`, `labels`, `hover`, and a `color` unless it is an outline.
// A mark has a `name`, a `lane`, `at`, `symbol`, `glyph`, `color` and `hover`, and may have a `caption` over the chart.
// The `offset` of either is its distance from the middle of its lane.

const ABOVE = -0.33, BELOW = 0.31;
const LABEL_SIZE = 11;

// The items that share a name, which is one entry of the legend.
function byName(items) {
  return [...new Set(items.map(({ name }) => name))].map((name) => items.filter((item) => item.name === name));
}

function barTrace(bars, pixelsPerSecond) {
  const [{ name, color, thin, hatched }] = bars;
  // A hairline parts neighbours of one colour, unless it would hide the bar.
  const line = color
    ? { color: theme("card"), width: bars.map(({ start, end }) => (!thin && (end - start) * pixelsPerSecond > 6 ? 0.6 : 0)) }
    : { color: theme("border"), width: 1 };
  return {
    type: "bar", orientation: "h", name, width: thin ? 0.08 : 0.44, hoverinfo: "text",
    marker: { color: color ?? theme("card"), line, pattern: { shape: hatched ? "/" : "", fillmode: "overlay", fgopacity: 0.12 } },
    y: bars.map(({ y }) => y), base: bars.map(({ start }) => start), x: bars.map(({ start, end }) => end - start),
    hovertext: bars.map(({ hover, start, end, final }) => (
      final ? `${hover}\nat ${number(start, 2)} s` : `${hover}\n${number(start, 2)} to ${number(end, 2)} s (${lasting(end - start)})`
    )),
  };
}

function markTrace(marks) {
  const [{ name, symbol, color }] = marks, open = symbol.endsWith("open");
  return {
    mode: "markers", name, x: marks.map(({ at }) => at), y: marks.map(({ y }) => y), hoverinfo: "text",
    marker: { symbol, color, size: name === "attempt" ? 7 : open ? 9 : 12, line: { width: open ? 1.3 : 1, color: theme("card") } },
    hovertext: marks.map(({ hover, at }) => `${hover}\nat ${number(at, 2)} s`),
  };
}

// Each bar gets the longest of its labels that fits into the part of it that is in view.
function labelTrace(bars, [from, to], pixelsPerSecond) {
  const labels = bars.map(({ start, end, y, color, labels: choices }) => {
    const left = Math.max(start, from), right = Math.min(end, to), room = (right - left) * pixelsPerSecond - 6;
    const text = room > 12 && choices.find((choice) => !choice.includes("\n") && textWidth(choice, LABEL_SIZE) <= room);
    return { x: (left + right) / 2, y, text, color: color ? textColorOn(color) : theme("muted") };
  }).filter(({ text }) => text);
  const [x, y, text, color] = ["x", "y", "text", "color"].map((key) => labels.map((label) => label[key]));
  return { mode: "text", name: "labels", x, y, text, textfont: { size: LABEL_SIZE, color }, hoverinfo: "skip" };
}

// It is moved and wrapped to stay inside the chart.
function captionOf({ caption }, pixel, plotWidth) {
  const text = wrapped(caption, plotWidth < NARROW ? Math.min(240, plotWidth - 8) : plotWidth);
  const half = Math.max(...text.split("\n").map((line) => textWidth(line))) / 2 + 4;
  return {
    xref: "paper", x: Math.min(Math.max(pixel, half), plotWidth - half) / plotWidth, xanchor: "center",
    yref: "paper", y: 1, yanchor: "bottom", showarrow: false, text, font: { color: theme("ink") },
  };
}

// `laneNames(length)` shortens the names to that length. `zoom` is the range of seconds in view, or null for all.
function lanesFigure(timeline, width, zoom) {
  // On a phone a lane's name stands above it, which leaves the whole width to the bars.
  const narrow = width < NARROW, names = timeline.laneNames(narrow ? 30 : 24), spacing = narrow ? 1.35 : 1;
  const [bars, marks] = [timeline.bars, timeline.marks].map((items) => items.map((item) => ({ ...item, y: item.lane * spacing + (item.offset ?? 0) })));
  const range = zoom ?? timeline.range, [from, to] = range;
  const left = narrow ? 8 : Math.max(...names.map((name) => textWidth(name))) + 14, right = 12;
  const plotWidth = width - left - right, pixelsPerSecond = plotWidth / (to - from);
  const marksInView = marks.filter(({ at }) => at >= from && at <= to), captioned = marksInView.filter(({ caption }) => caption);
  const captions = captioned.slice(0, 1).map((mark) => captionOf(mark, (mark.at - from) * pixelsPerSecond, plotWidth));
  const top = marks.some(({ caption }) => caption) ? (plotWidth < NARROW ? 38 : 22) : 4;
  const headings = names.map((text, lane) => ({
    xref: "paper", x: 0, xanchor: "left", y: lane * spacing - 0.42, yanchor: "bottom", showarrow: false, text, borderpad: 0,
    bgcolor: theme("card"), font: { color: theme("ink") },
  }));
  const layout = {
    height: top + 36 + 56 * spacing * names.length, margin: { l: left, r: right, t: top, b: 26 },
    barmode: "overlay", hovermode: "closest", showlegend: false,
    annotations: [...captions, ...(narrow ? headings : [])],
    shapes: captioned.slice(0, 1).map(({ at, y, color }) => ({ type: "line", x0: at, x1: at, y0: -0.8, y1: y, line: { color, width: 1.5, dash: "dot" } })),
    xaxis: { ...timeAxis(range, plotWidth), automargin: false },
    yaxis: {
      tickvals: [...names.keys()], ticktext: names, showticklabels: !narrow, range: [(names.length - 1) * spacing + 0.5, narrow ? -0.8 : -0.55],
      showgrid: false, showline: false, automargin: false, tickfont: { color: theme("ink") }, ticklabelstandoff: 6,
    },
  };
  const data = [
    ...byName(bars).map((alike) => barTrace(alike, pixelsPerSecond)), labelTrace(bars, range, pixelsPerSecond), ...byName(marks).map(markTrace),
  ];
  const barsInView = bars.filter(({ start, end }) => (Math.min(end, to) - Math.max(start, from)) * pixelsPerSecond >= 1);
  return { data, layout, legend: legendOf(barsInView, marksInView) };
}

// plotly's own legend would take more room than the chart. Outlines look alike, so their labels tell them apart.
function legendOf(bars, marks) {
  const outlines = byName(bars.filter(({ color }) => !color)).map(([{ name }]) => name).join(", or ");
  return [
    ...byName(bars.filter(({ color }) => color)).map(([{ name, color }]) => el("span", swatch(color), name)),
    ...(outlines ? [el("span", el("span.swatch.outline"), outlines)] : []),
    ...byName(marks).map(([{ name, glyph, color }]) => el("span", styled(el("i", glyph), { color }), name)),
  ];
}

// The chart with its buttons and its legend. `timeline()` gives what it is to draw.
function lanesChart(timeline) {
  const legend = el("div.legend"), zoomed = zoomable((width, zoom) => {
    const drawn = lanesFigure(timeline(), width, zoom);
    legend.replaceChildren(...drawn.legend);
    return drawn;
  }, { buttons: true });
  return { node: el("div", zoomed.node, legend), show: zoomed.show };
}
