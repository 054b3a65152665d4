// What the nodes cost, and how much of each cluster was used.

// In the order of the figures that each cluster has.
const COST_STATES = [["used", USED], ["held", "#e0862c"], ["idle", IDLE]];

function costFigure({ label, clusters }, width) {
  const y = clusters.map((_, at) => at);
  const data = COST_STATES.map(([name, color], state) => ({
    type: "bar", orientation: "h", name, y, x: clusters.map((cluster) => cluster[1 + state]), marker: { color },
    text: clusters.map(([cluster]) => cluster), textposition: "none", hovertemplate: "%{text}: %{x:,.3f}",
  }));
  const layout = {
    height: 110 + clusters.length * (clusters.length > 20 ? 14 : 22), barmode: "stack", showlegend: true,
    xaxis: { title: { text: label } },
    yaxis: {
      tickvals: y, ticktext: shortenedApart(clusters.map(([name]) => name), width < NARROW ? 14 : 28),
      range: [clusters.length - 0.5, -0.5], showgrid: false, ticklabelstandoff: 6,
    },
  };
  return { data, layout };
}

function cost() {
  const { states, rows, notes, byCluster } = DATA.cost, node = el("div");
  function show(view) {
    chips.forEach((chip, at) => chip.setAttribute("aria-pressed", byCluster[at] === view));
    return draw(node, (width) => costFigure(view, width));
  }
  const chips = byCluster.map((view) => button(view.label, () => show(view)));
  DRAWINGS.push(() => show(byCluster[0]));
  return el(
    "div.pair.even",
    card(
      "Cost", "Up to the end of the run. Held is room taken in clusters that were not chosen.",
      table(["", ...states], rows, [1, 2, 3, 4]), notes.map((note) => el("p.facts", note)),
    ),
    card("Cost by cluster", "Those with the most held or idle come first.", el("div.controls", chips), node),
  );
}
