// Draws plotly charts to fit their width and the reader's theme. Strings reach plotly only through `draw`.

const DARK = matchMedia("(prefers-color-scheme: dark)");
const FONT = getComputedStyle(document.body).fontFamily;
const SERIES = ["#3b7dd0", "#e0862c", "#2e9670", "#8a63c4", "#d13b3b", "#3aa6b9", "#a8842c", "#7b8794"];
// A chart with fewer pixels than this is laid out for a phone.
const NARROW = 560;
const RULER = document.createElement("canvas").getContext("2d");
const FIGURES = new Map();

// The present value of one of the colours in page.css.
function theme(name) {
  return getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
}

function textWidth(text, size = 12) {
  RULER.font = `${size}px ${FONT}`;
  return RULER.measureText(text).width;
}

// plotly does not wrap text. This breaks it between words, and shortens a word that is longer than a line.
function wrapped(text, pixels) {
  const lines = [];
  for (const word of text.split(" ")) {
    if (lines.length && textWidth(`${lines.at(-1)} ${word}`) <= pixels) lines.push(`${lines.pop()} ${word}`);
    else lines.push(textWidth(word) <= pixels ? word : shortened(word, Math.floor(pixels / 7)));
  }
  return lines.join("\n");
}

// plotly reads tags and entities in its labels.
function escaped(value) {
  if (typeof value === "string") {
    return value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("\n", "<br>");
  }
  if (Array.isArray(value)) return value.map(escaped);
  if (value === null || typeof value !== "object") return value;
  const entries = Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, key === "hovertemplate" ? item : escaped(item)]));
}

function axis(own, length) {
  const line = theme("rule"), title = own?.title && { text: wrapped(own.title.text, length), font: { size: 12 }, standoff: 8 };
  return { gridcolor: line, linecolor: line, zeroline: false, automargin: true, exponentformat: "none", ...own, title };
}

// `figure(width)` gives `{data, layout, config}`. It is called again whenever the width or the theme changes.
// `node` must be in the document already, so that it has a width.
function draw(node, figure = FIGURES.get(node).figure) {
  const width = node.clientWidth;
  if (!FIGURES.has(node)) {
    RESIZES.observe(node);
    // A swipe must scroll the page, so plotly never hears of it. A tap still reaches it, as a click.
    node.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  }
  FIGURES.set(node, { figure, width });
  if (!width) return Promise.resolve();
  const { data, layout = {}, config } = figure(width);
  // On a phone the legend takes a line for every one or two entries.
  const height = (layout.height ?? 300) + (layout.showlegend && width < NARROW ? 12 * Math.max(0, data.length - 2) : 0);
  const whole = {
    margin: { l: 10, r: 18, t: 10, b: 10 },
    font: { family: FONT, size: 12, color: theme("muted") },
    paper_bgcolor: theme("card"),
    plot_bgcolor: theme("card"),
    colorway: SERIES,
    template: { data: { bar: [{ error_y: { color: theme("ink") }, marker: { line: { width: 0 } } }] } },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: theme("card"), bordercolor: theme("border"), font: { color: theme("ink") }, align: "left", namelength: -1 },
    // Keeps the reader's zoom when the chart is drawn again.
    uirevision: "kept",
    ...layout,
    width,
    height,
    xaxis: axis(layout.xaxis, width - 90),
    yaxis: axis(layout.yaxis, height - 90),
  };
  const traces = data.map((trace) => (whole.showlegend && trace.name ? { ...trace, name: wrapped(trace.name, width - 120) } : trace));
  node.classList.add("chart");
  node.style.height = `${height}px`;
  return Plotly.react(node, escaped(traces), escaped(whole), { displayModeBar: false, showTips: false, ...config });
}

// Drawing changes a chart's height, which is not allowed while the browser is still reporting sizes.
const RESIZES = new ResizeObserver((entries) => requestAnimationFrame(() => {
  for (const { target } of entries) if (target.clientWidth !== FIGURES.get(target).width) draw(target);
}));
DARK.addEventListener("change", () => FIGURES.forEach((_, node) => draw(node)));

// The share of pods that waited at most so long. `waits` are sorted, and evenly spaced in rank.
function distribution(name, waits, color) {
  return {
    name,
    x: [waits[0], ...waits],
    y: [0, ...waits.map((_, rank) => (rank + 1) / waits.length)],
    mode: "lines",
    line: { shape: "hv", width: 2.5, color },
    hovertemplate: "%{y:.0%} within %{x:,.2f} s",
  };
}

const DISTRIBUTION_AXES = {
  showlegend: true,
  xaxis: { title: { text: "seconds waited" }, rangemode: "tozero" },
  yaxis: { title: { text: "share of pods" }, tickformat: ".0%", range: [0, 1.03] },
};
