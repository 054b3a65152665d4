// A run's report, from the verdict down.

const RUN = DATA.summary;
const END = RUN.modelSeconds;
const TIME_AXIS = { range: [0, END], ticksuffix: " s" };
// An overloaded fleet has no findings, but its verdict must not be green.
const LONG_WAIT = 30;
const drawings = [];

// Drawn once the page has its layout.
function chart(traces, layout) {
  const node = el("div");
  drawings.push(() => draw(node, traces, layout));
  return node;
}

function empty(text) {
  return el("p.empty", text);
}

function header() {
  const facts = [
    counted(RUN.targets, "target"),
    `${number(END, END < 100 ? 1 : 0)} s of model time`,
    `${RUN.engine} engine`,
    `seed ${RUN.seed}`,
    RUN.with.length ? `with ${RUN.with.join(", ")}` : "no switches",
    ...Object.entries(DATA.settings).map(([name, value]) => `${name}=${value}`),
  ];
  return el(
    "header", el("p.brand", "towtank report"), el("h1", RUN.scenario), el("p", DATA.description),
    el("p.facts", facts.join(" · ")),
  );
}

function warnings() {
  const lag = RUN.live && !RUN.live.trusted && seconds(RUN.live.lagP99);
  return [
    RUN.partial && el("p.warning", el("b", "Partial result. "), `The run stopped early: ${RUN.problem}`),
    lag && el("p.warning", el("b", "Not trusted. "), `The emulator fell behind its clock (p99 lag ${lag}).`),
  ].filter(Boolean);
}

function verdict() {
  const { created, scheduled, pending, deletedWaiting, refused } = RUN.pods, [top] = RUN.causes;
  if (!created) {
    const why = RUN.partial
      ? "The run stopped before the first one."
      : ["So there is nothing to chart. Give the scenario a ", el("code", "workload"), ", or a later ", el("code", "until"), "."];
    return el("section.card.verdict", el("h2", "No pods were submitted"), el("p.facts", why));
  }
  const fates = [[pending, "still waiting at the end"], [deletedWaiting, "deleted while waiting"], [refused, "refused"]]
    .filter(([count]) => count).map(([count, fate]) => `, ${number(count)} ${fate}`).join("");
  const found = DATA.checks.map((check) => `${check.name} (${number(check.count)})`).join(", ");
  const troubled = found || pending || refused || RUN.schedulingLatency.p99 > LONG_WAIT;
  const headline = troubled && top
    ? `${top.title}: ${percent(top.share)} of all waiting`
    : troubled ? "Some pods met trouble" : `No findings, and the longest wait was ${seconds(RUN.schedulingLatency.max)}`;
  const figures = [
    [`${number(scheduled)} of ${number(created)}`, "pods scheduled"],
    [seconds(RUN.schedulingLatency.p50), "median wait"],
    [seconds(RUN.schedulingLatency.p99), "p99 wait"],
    [seconds(RUN.queueLatency.p99), "p99 until the first attempt"],
    [number(RUN.apiCalls.perPod), "API calls a pod"],
    RUN.waste.cpuSeconds >= 1 && [number(RUN.waste.cpuSeconds), "CPU seconds held by losers"],
    RUN.waste.gpuSeconds >= 1 && [number(RUN.waste.gpuSeconds), "GPU seconds held by losers"],
  ];
  return el(
    troubled ? "section.card.verdict.troubled" : "section.card.verdict",
    el("h2", headline),
    el("p", `${counted(scheduled, "pod")} scheduled${fates}. `, found ? ["Findings: ", el("span.bad", found), "."] : troubled && "No findings."),
    el("div.figures", figures.filter(Boolean).map(([value, label]) => el("div", el("b", value), el("span", label)))),
  );
}

function causeItem(cause) {
  const fill = styled(el("div"), { width: `${cause.share * 100}%`, background: causeColor(cause.cause) });
  return el(
    "li",
    el("div.share", percent(cause.share)),
    el("div", el("div.track", fill), el("p.note", `${seconds(cause.seconds)} over ${counted(cause.podsDelayed, "pod")}`)),
    el("div", el("p", el("b", `${cause.title}. `), cause.text), cause.remedy && el("p", remedy(cause.remedy))),
  );
}

function causes() {
  const shown = RUN.causes.filter((cause, rank) => rank < 5 && cause.share >= 0.02), rest = RUN.causes.slice(shown.length);
  const restShare = percent(rest.reduce((sum, cause) => sum + cause.share, 0));
  return card(
    "Why pods waited",
    `All ${seconds(RUN.waited.seconds)} of waiting. Time in the queue is charged to whatever held the scheduler.`,
    el("ol.causes", shown.map(causeItem)),
    rest.length > 0 && el(
      "details", el("summary.facts", `${counted(rest.length, "smaller cause")}: ${restShare}`),
      el("ol.causes", rest.map(causeItem)),
    ),
  );
}

function stacked(name, edges, means, color, format) {
  return {
    name, x: edges, y: [...means, means.at(-1)], stackgroup: "all", mode: "lines", fillcolor: color,
    line: { shape: "hv", width: 0, color }, hovertemplate: `%{y:${format}}`,
  };
}

function queue() {
  const { edges, states, events } = DATA.queue;
  const area = (means) => means.reduce((sum, mean) => sum + mean, 0), whole = area(Object.values(states).map(area));
  const traces = Object.entries(states).filter(([, means]) => area(means) > 0.002 * whole)
    .map(([state, means]) => stacked(STATES[state][0], edges, means, STATES[state][1], ",.1f"));
  if (events.length) {
    traces.push({
      name: "event", mode: "markers", x: events.map(([at]) => at), y: events.map(() => 0), cliponaxis: false,
      hovertext: events.map(([, text]) => text), hoverinfo: "text", marker: { symbol: "triangle-up", size: 9, color: INK },
    });
  }
  const layout = { showlegend: true, hovermode: "x unified", xaxis: TIME_AXIS, yaxis: { title: { text: "pods" }, rangemode: "tozero" } };
  return card("The queue over time", "Waiting pods, by where they waited.", whole ? chart(traces, layout) : empty("No pod waited."));
}

function latency() {
  const { queue: first, scheduling } = DATA.latency;
  const traces = [distribution("until the first attempt", first, "#e3a23c"), distribution("until scheduled", scheduling, "#2f6fbd")];
  return card(
    "Latency", "A pod that was never scheduled counts with its wait so far.",
    scheduling.length ? chart(traces, DISTRIBUTION_AXES) : empty("No pod was admitted."),
  );
}

function cycle({ name, busy, edges, kinds, longest }) {
  const traces = kinds.map(({ kind, title, means }) => stacked(title, edges, means, causeColor(kind), ".0%"));
  const layout = {
    height: 260, showlegend: true, hovermode: "x unified", xaxis: TIME_AXIS,
    yaxis: { tickformat: ".0%", range: [0, 1], title: { text: "share of the time" } },
  };
  const rows = longest.map(([pod, start, length, cost, title, target]) => [
    [podLink(pod), el("p.note", target ? `${title}, on ${target}` : title)], `${number(start, 1)} s`, seconds(length), seconds(cost),
  ]);
  return el(
    "div.pair",
    card("What held the scheduler's one cycle", `No other pod is tried meanwhile. In all, ${name} was busy ${percent(busy)} of the run.`, chart(traces, layout)),
    el("section.card.holds", el("h2", "The longest holds"), table(["Pod", "At", "For", "Cost to queue"], rows, [1, 2, 3])),
  );
}

function heatMap() {
  const { edges, rows, count } = DATA.targets, node = el("div");
  const views = [
    { label: "Filter waiting", cells: "waits", sum: "waited", color: "#c22f2f",
      faint: "#f6e6cc", middle: "#f0b070", least: 10, unit: "seconds in all", hover: "a Filter wait of %{z:,.1f} s" },
    { label: "Pods placed", cells: "placed", sum: "pods", color: "#1f4f8a",
      faint: "#d6e5f7", middle: "#7fb0e6", least: 1, unit: "pods in all", hover: "%{z} placed" },
  ];
  const y = rows.map((_, at) => at);
  function show(view) {
    chips.forEach((chip, at) => chip.setAttribute("aria-pressed", views[at] === view));
    const map = {
      type: "heatmap", x: edges, y, z: rows.map((row) => row[view.cells]), zmin: 0, ygap: 1, showscale: false,
      zmax: Math.max(view.least, ...rows.map((row) => Math.max(...row[view.cells]))),
      colorscale: [[0, "#f4f6f9"], [1e-6, view.faint], [0.25, view.middle], [1, view.color]],
      text: rows.map((row) => row[view.cells].map(() => row.name)), hovertemplate: `%{text} at %{x:,.0f} s<br>${view.hover}<extra></extra>`,
    };
    const sums = {
      type: "bar", orientation: "h", xaxis: "x2", y, x: rows.map((row) => row[view.sum]), marker: { color: view.color, opacity: 0.75 },
      hovertemplate: `%{x:,.0f} ${view.unit}<extra></extra>`,
    };
    return draw(node, [map, sums], {
      height: 60 + rows.length * (rows.length > 20 ? 12 : 28), showlegend: false,
      xaxis: { ...TIME_AXIS, domain: [0, 0.84], showgrid: false },
      xaxis2: { domain: [0.86, 1], title: { text: view.unit }, gridcolor: RULE, automargin: true, rangemode: "tozero", nticks: 4 },
      yaxis: {
        tickvals: y, ticktext: rows.map((row) => shortened(row.name, 28)), range: [rows.length - 0.5, -0.5], showgrid: false,
        tickfont: { size: rows.length > 20 ? 10 : 12 }, ticklabelstandoff: 6,
      },
    });
  }
  const chips = views.map((view) => Object.assign(el("button.chip", view.label), { onclick: () => show(view) }));
  drawings.push(() => show(views[rows.some((row) => row.waited) ? 0 : 1]));
  const some = count > rows.length ? ` These are the ${rows.length} of ${number(count)} that were waited on longest.` : "";
  return card("The targets", `Darker is a longer wait in Filter, or more pods placed.${some}`, el("div.controls", chips), node);
}

function findings() {
  const items = DATA.checks.map((check) => el(
    "details",
    el("summary", el("span.bad", check.name), ` ${counted(check.count, "finding")}. `, check.meaning && `${check.meaning}. `, check.remedy && remedy(check.remedy)),
    table(["Pod", "What happened"], check.findings.map(({ pod, detail }) => [podLink(pod), detail])),
    check.count > check.findings.length && el("p.note", "The rest are in summary.json."),
  ));
  DATA.checks.forEach((check, at) => (items[at].open = check.count <= 5));
  return card("Findings", "", items.length ? items : el("p.good", "No check found anything."));
}

function suggestedPods() {
  const raced = DATA.checks.filter((check) => check.name === "prebind-race");
  const found = [...raced, ...DATA.checks].map((check) => check.findings[0].pod);
  return [...found, ...DATA.slowest];
}

async function page() {
  MAIN.append(header(), ...warnings(), verdict());
  if (RUN.pods.created) {
    MAIN.append(causes(), el("div.pair", queue(), latency()), ...DATA.cycles.map(cycle));
    if (DATA.targets.rows.length && END) MAIN.append(heatMap());
    await Promise.all([podSection(suggestedPods()), ...drawings.map((drawing) => drawing())]);
  }
  if (RUN.pods.created || DATA.checks.length) MAIN.append(findings());
}

page().then(ready);
