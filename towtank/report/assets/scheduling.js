// The charts of the pods and their schedulers: where pods waited, for how long, and what kept a scheduler busy.

function stacked(name, edges, means, color, format) {
  return {
    name, x: edges, y: [...means, means.at(-1)], stackgroup: "all", mode: "lines", fillcolor: color,
    line: { shape: "hv", width: 0, color }, hovertemplate: `%{y:${format}}`,
  };
}

function waitingPods() {
  const { edges, states, events } = DATA.queue;
  const area = (means) => means.reduce((sum, mean) => sum + mean, 0), whole = area(Object.values(states).map(area));
  const areas = Object.entries(states).filter(([, means]) => area(means) > 0.002 * whole)
    .map(([state, means]) => stacked(stateLook(state)[0], edges, means, stateLook(state)[1], ",.1f"));
  const markers = () => ({
    name: "scenario event", mode: "markers", x: events.map(([at]) => at), y: events.map(() => 0), cliponaxis: false,
    hovertext: events.map(([, text]) => text), hoverinfo: "text", marker: { symbol: "triangle-up", size: 9, color: theme("ink") },
  });
  const layout = { showlegend: true, hovermode: "x unified", yaxis: { title: { text: "pods" }, rangemode: "tozero" } };
  const figure = () => ({ data: events.length ? [...areas, markers()] : areas, layout });
  return card("Waiting pods over time", "By where they waited.", whole ? runChart(figure) : empty("No pod waited."));
}

function latency() {
  const { wait, queue: first, scheduling } = DATA.latency;
  const figure = () => ({
    data: [
      distribution("until the first attempt", first, STATES.queued[1]), distribution("until scheduled", scheduling, STATES.binding[1]),
      distribution("the whole wait", wait, theme("ink")),
    ],
    layout: DISTRIBUTION_AXES,
  });
  return card(
    "Latency", "Undone work counts with its wait so far, which is a lower bound.",
    scheduling.length ? chart(figure) : empty("No pod was admitted."),
  );
}

function queueLatency() {
  const points = DATA.queueLatencies, top = 1.05 * Math.max(0.1, ...points.map(([, latency]) => latency));
  const pods = {
    name: "a pod, at its creation", mode: "markers", x: points.map(([at]) => at), y: points.map(([, latency]) => latency),
    marker: { size: 6 }, cliponaxis: false, hovertemplate: "created at %{x:,.1f} s, queued for %{y:,.2f} s<extra></extra>",
  };
  // One trace for each cause, whose rectangles are parted by gaps.
  const stalls = [...new Set(DATA.stalls.map(({ cause }) => cause))].map((cause) => {
    const own = DATA.stalls.filter((stall) => stall.cause === cause);
    return {
      name: `stall: ${cause}`, mode: "none", fill: "toself", fillcolor: causeColor({ kind: cause }), opacity: 0.3, hoverinfo: "name",
      x: own.flatMap(({ start, end }) => [start, start, end, end, null]), y: own.flatMap(() => [0, top, top, 0, null]),
    };
  });
  const layout = { height: 260, showlegend: true, yaxis: { ticksuffix: " s", range: [0, top] } };
  return card(
    "Queue latency over time",
    `From creation to the first attempt, or to the end of the run.${stalls.length ? " In a stall the scheduler waited in vain for a target." : ""}`,
    runChart(() => ({ data: [...stalls, pods], layout })),
  );
}

function cycle({ name, busy, edges, kinds, longest }) {
  const data = kinds.map(({ kind, title, means }) => stacked(title, edges, means, causeColor({ kind, title }), ".0%"));
  const layout = {
    height: 260, showlegend: true, hovermode: "x unified",
    yaxis: { tickformat: ".0%", range: [0, 1], title: { text: "share of the time" } },
  };
  const rows = longest.map(([pod, start, length, cost, title, target]) => [
    [podLink(pod), el("p.note", target ? `${title}, on ${target}` : title)], lasting(start), lasting(length), lasting(cost),
  ]);
  return el(
    "div.pair",
    card(
      "What kept the scheduler busy", `It tries one pod at a time. In all, ${name} was busy ${percent(busy)} of the run.`,
      runChart(() => ({ data, layout })),
    ),
    el("section.card.holds", el("h2", "The pods that blocked it longest"), table(["Pod", "At", "For", "Others waited"], rows, [1, 2, 3])),
  );
}

function schedulingSection() {
  // The chart of a scheduler that was all but idle would be empty.
  const busy = DATA.cycles.filter((scheduler) => scheduler.busy >= 0.005 || scheduler.longest.some(([, , length]) => length >= 1));
  return el("div.stack", el("div.pair", waitingPods(), latency()), DATA.queueLatencies.length > 1 && queueLatency(), busy.map(cycle));
}
