// The heat map of the targets: how long each was waited on, and how many pods it got.

// Each has a key of the rows for its cells and for its totals, and the colours of low, middling and high cells.
const HEAT_MAPS = [
  { label: "Waits in Filter", cells: "waits", total: "waited", least: 10, unit: "seconds in all", hover: "a Filter wait of %{z:,.1f} s",
    light: ["#d6e5f7", "#7fb0e6", "#1f4f8a"], dark: ["#263c58", "#3b72b5", "#a9d0ff"] },
  { label: "Pods placed", cells: "placed", total: "pods", least: 1, unit: "pods in all", hover: "%{z} placed",
    light: ["#d8efd9", "#86c994", "#1d6b3a"], dark: ["#24452f", "#35854f", "#93e3ab"] },
];

function heatMapFigure(view, width, zoom) {
  const { edges, rows } = DATA.targets, y = rows.map((_, at) => at), narrow = width < NARROW;
  const [low, middle, high] = DARK.matches ? view.dark : view.light, split = narrow ? 0.68 : 0.84;
  const map = {
    // Both axes give the cells' edges, since plotly cannot tell the height of a single row from its middle.
    type: "heatmap", x: edges, y: [...y, y.length].map((at) => at - 0.5), z: rows.map((row) => row[view.cells]), zmin: 0, ygap: 1, showscale: false,
    zmax: Math.max(view.least, ...rows.map((row) => Math.max(...row[view.cells]))),
    colorscale: [[0, theme("page")], [1e-6, low], [0.25, middle], [1, high]],
    text: rows.map((row) => row[view.cells].map(() => row.name)), hovertemplate: `%{text} at %{x:,.0f} s<br>${view.hover}<extra></extra>`,
  };
  const totals = {
    type: "bar", orientation: "h", xaxis: "x2", y, x: rows.map((row) => row[view.total]), marker: { color: middle }, width: 0.8,
    hovertemplate: `%{x:,.0f} ${view.unit}<extra></extra>`,
  };
  const layout = {
    height: 72 + rows.length * (rows.length > 20 ? 12 : 28), showlegend: false,
    xaxis: { ...timeAxis(zoom ?? [0, END], (width - 100) * split), domain: [0, split], showgrid: false },
    xaxis2: axis({ domain: [split + (narrow ? 0.08 : 0.02), 1], title: { text: view.unit }, rangemode: "tozero", fixedrange: true, tickangle: 0, nticks: narrow ? 3 : 4 }, 100),
    yaxis: {
      tickvals: y, ticktext: shortenedApart(rows.map(({ name }) => name), narrow ? 14 : 28), range: [rows.length - 0.5, -0.5],
      showgrid: false, tickfont: { size: rows.length > 20 ? 10 : 12 }, ticks: "", ticklabelstandoff: 6,
    },
  };
  return { data: [map, totals], layout };
}

function unusedTargets() {
  const { unused, count } = DATA.targets;
  if (!unused.length) return count > 1 ? `All ${number(count)} got pods.` : "";
  const names = unused.slice(0, 5).join(", ") + (unused.length > 5 ? ` and ${number(unused.length - 5)} more` : "");
  return `${number(unused.length)} of ${counted(count, "target")} got nothing: ${names}.`;
}

function heatMap() {
  const { rows, count } = DATA.targets, views = HEAT_MAPS.slice(rows.some((row) => row.waited) ? 0 : 1);
  let [view] = views;
  const map = zoomable((width, zoom) => heatMapFigure(view, width, zoom));
  function show(chosen) {
    view = chosen;
    chips.forEach((chip, at) => chip.setAttribute("aria-pressed", views[at] === view));
    return map.show();
  }
  const chips = views.map((each) => button(each.label, () => show(each)));
  DRAWINGS.push(() => show(view));
  const order = views.length > 1 ? "were waited on longest" : "got the most";
  const some = count > rows.length ? ` These are the ${rows.length} of ${number(count)} that ${order}.` : "";
  return card(
    "The targets", `A stronger colour is ${views.length > 1 ? "a longer wait in Filter, or " : ""}more pods placed.${some}`,
    el("p", unusedTargets()), views.length > 1 && el("div.controls", chips), map.node,
  );
}
