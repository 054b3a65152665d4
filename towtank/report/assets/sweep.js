// A sweep: its tables of values, and then its charts one under another.

function tableCard({ title, header, rows }) {
  const numbers = header.flatMap((name, at) => (["team", "findings"].includes(name) ? [] : [at]));
  // A table that is wider than a phone scrolls by itself, and a keyboard must be able to reach it for that.
  return card(title, "", Object.assign(el("div.scrolls", table(header, rows, numbers)), { tabIndex: 0 }));
}

MAIN.append(
  el("header", el("p.brand", "towtank sweep"), el("h1", DATA.title), el("p.facts", DATA.facts.join(" · "))),
  ...DATA.warnings.map((warning) => el("p.warning", warning)),
  ...DATA.tables.map(tableCard),
);
Promise.all(
  DATA.charts.map((chart) => {
    const node = el("div");
    MAIN.append(card(chart.title, chart.note, node));
    return draw(node, () => ({ data: chart.data, layout: { height: 420, ...chart.layout } }));
  }),
).then(ready);
