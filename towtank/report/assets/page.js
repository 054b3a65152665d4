// What every page shares. Strings reach the document only through `el`, and plotly only through `draw`.

const DATA = JSON.parse(document.getElementById("data").textContent);
const MAIN = document.querySelector("main");
const INK = "#1c2733", MUTED = "#5d6b7a", RULE = "#e6eaef", ALARM = "#d13b3b";
const SERIES = ["#2f6fbd", "#e0862c", "#2e9670", "#8a63c4", "#d13b3b", "#3aa6b9", "#a8842c", "#7b8794"];

// el("p.note", "text", child, ...). Children that are null, false or empty are left out.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

function number(value, digits = 0) {
  return value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function seconds(value) {
  if (value > 0 && value < 0.0995) return `${number(value * 1000, value < 0.001 ? 1 : 0)} ms`;
  return `${number(value, value >= 1000 || value === 0 ? 0 : value >= 10 ? 1 : 2)} s`;
}

function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${number(share * 100)}%`;
}

function shortened(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

function card(title, note, ...children) {
  return el("section.card", el("h2", title), note && el("p.note", note), ...children);
}

// The columns in `numbers` are aligned as such.
function table(headings, rows, numbers = []) {
  const row = (tag, cells) => el("tr", cells.map((cell, at) => el(numbers.includes(at) ? `${tag}.number` : tag, cell)));
  return el("table", el("thead", row("th", headings)), el("tbody", rows.map((cells) => row("td", cells))));
}

// plotly reads tags and entities in its labels.
function inert(value) {
  if (typeof value === "string") {
    return value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("\n", "<br>");
  }
  if (Array.isArray(value)) return value.map(inert);
  if (value === null || typeof value !== "object") return value;
  const entries = Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, key === "hovertemplate" ? item : inert(item)]));
}

// `node` must be in the document already, since plotly measures it.
function draw(node, traces, layout = {}) {
  const axis = { gridcolor: RULE, linecolor: RULE, zeroline: false, automargin: true, exponentformat: "none" };
  const whole = {
    height: 300,
    margin: { l: 10, r: 14, t: 10, b: 10 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: MUTED },
    colorway: SERIES,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: "white", bordercolor: RULE, font: { color: INK }, align: "left", namelength: -1 },
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
  node.style.height = `${whole.height}px`;
  return Plotly.react(node, inert(traces), inert(whole), { displayModeBar: false, responsive: true });
}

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

// For whoever prints or tests the page.
function ready() {
  document.body.dataset.ready = "true";
}
