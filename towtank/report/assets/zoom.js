// Puts charts on a run's page. Those over time zoom with a drag of the mouse, or with buttons, and can be reset.

// Charts are drawn once the page has its layout.
const DRAWINGS = [];

function empty(text) {
  return el("p.empty", text);
}

function button(label, onclick) {
  return Object.assign(el("button.chip", label), { onclick });
}

// A button that is disabled would drop the keyboard's focus, so this only marks it.
function setUsable(node, usable) {
  node.setAttribute("aria-disabled", !usable);
}

// See `draw` for `figure`.
function chart(figure) {
  const node = el("div");
  DRAWINGS.push(() => draw(node, figure));
  return node;
}

// A chart over the whole run, whose figure needs no x axis.
function runChart(figure) {
  const { node, show } = zoomable((width, zoom) => {
    const { data, layout } = figure(width);
    return { data, layout: { ...layout, xaxis: timeAxis(zoom ?? [0, END], width - 70) } };
  });
  DRAWINGS.push(show);
  return node;
}

// `figure(width, zoom)` is given the range of seconds in view, or null for all. `show()` draws it whole.
// Without `buttons` there is only the one that resets it, and only while that is needed.
function zoomable(figure, { buttons = false } = {}) {
  const plot = el("div");
  let zoom = null, whole = null, watching = false;
  function fitted(width) {
    const { data, layout } = figure(width, zoom);
    if (!zoom) whole = [...layout.xaxis.range];
    return { data, layout: { ...layout, uirevision: false, yaxis: { ...layout.yaxis, fixedrange: true } }, config: { doubleClick: "autosize" } };
  }
  async function show(range = null) {
    zoom = range;
    [out, earlier, later, reset].forEach((each) => setUsable(each, Boolean(zoom)));
    controls.hidden = !buttons && !zoom;
    await draw(plot, fitted);
    watching ||= Boolean(plot.on?.("plotly_relayout", (change) => show(change["xaxis.autorange"] ? null : [...plot.layout.xaxis.range])));
  }
  // Both are in lengths of the range that is in view.
  function move(scale, shift) {
    const [from, to] = zoom ?? whole, length = Math.max(0.001, (to - from) * scale);
    const start = Math.min(Math.max((from + to - length) / 2 + shift * (to - from), whole[0]), whole[1] - length);
    return show(length < (whole[1] - whole[0]) * 0.999 ? [start, start + length] : null);
  }
  const signed = (sign, ariaLabel, scale, shift) => Object.assign(button(sign, () => move(scale, shift)), { ariaLabel, title: ariaLabel });
  const [out, earlier, later] = [signed("−", "Zoom out", 2, 0), signed("←", "Earlier", 1, -0.5), signed("→", "Later", 1, 0.5)];
  const reset = button("Reset zoom", () => show());
  const controls = Object.assign(el("div.controls.zoom", buttons && [signed("+", "Zoom in", 0.5, 0), out, earlier, later], reset), { hidden: !buttons });
  return { node: el("div", plot, controls), show: () => show() };
}
