// A title, and charts one under another.

MAIN.append(el("header", el("p.brand", "towtank"), el("h1", DATA.title), el("p.facts", DATA.lead)));
Promise.all(
  DATA.charts.map((chart) => {
    const node = el("div");
    MAIN.append(card(chart.title, chart.note, node));
    return draw(node, () => ({ data: chart.data, layout: { height: 420, ...chart.layout } }));
  }),
).then(ready);
