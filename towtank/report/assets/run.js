// A run's report, from the verdict down.

const RUN = DATA.summary;
const END = RUN.modelSeconds;
const TIME_AXIS = { range: [0, END], ticksuffix: " s" };
// An overloaded fleet has no findings, but its verdict must not be green.
const LONG_WAIT = 30;
const drawings = [];

// Charts are drawn once the page has its layout. See `draw` for `figure`.
function chart(figure) {
  const node = el("div");
  drawings.push(() => draw(node, figure));
  return node;
}

// Flags are set as code, so that they are easy to copy.
function remedy(text) {
  const sentence = text[0].toUpperCase() + text.slice(1);
  return [...sentence.split(/(--with \S*\w(?: --with \S*\w)*)/).map((part, at) => (at % 2 ? el("code", part) : part)), "."];
}

function empty(text) {
  return el("p.empty", text);
}

function header() {
  const facts = [
    counted(RUN.targets, "target"),
    `${number(END, END < 100 ? 1 : 0)} s of model time`,
    ...(RUN.system === DATA.defaultSystem ? [] : [`under ${RUN.system}`]),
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
    RUN.ending.text && !RUN.partial && el("p.warning", RUN.ending.text),
    lag && el("p.warning", el("b", "Not trusted. "), `The emulator fell behind its clock (p99 lag ${lag}).`),
    ...Object.entries(RUN.ignored ?? {}).map(([name, uses]) =>
      el("p.warning", el("b", `Imported without ${name}. `), `It is not modelled, so the real cluster may admit other work: ${uses}`)),
  ].filter(Boolean);
}

// With as many digits as in the terminal and in a comparison.
function latencyFigure(key, name) {
  const value = RUN[key][name], mark = RUN.lowerBounds.includes(`${key}.${name}`) ? "≥" : "";
  return mark + (value < 0.1 ? seconds(value) : `${number(value, value < 1000 ? 2 : 0)} s`);
}

function figureRow(figures, heading) {
  return figures.length > 0 && el(
    "div.figures", heading && el("p.note", heading), figures.map(([value, label]) => el("div", el("b", value), el("span", label))),
  );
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
  const found = DATA.checks.map(({ name, count }) => link("finding", name, `${name} (${number(count)})`));
  const troubled = found.length > 0 || DATA.undone || RUN.wait.max > LONG_WAIT;
  const headline = troubled && top
    ? `${top.title}: ${percent(top.share)} of all waiting`
    : troubled ? "Some work had problems" : `No findings, and the longest wait was ${latencyFigure("wait", "max")}`;
  const figures = [
    [`${number(RUN.work.finished)} of ${number(RUN.work.submitted + RUN.work.neverSubmitted)}`, "jobs and lone pods done"],
    [latencyFigure("wait", "p50"), "median wait"],
    [latencyFigure("wait", "p95"), "p95 wait"],
    [latencyFigure("wait", "max"), "longest wait"],
    [latencyFigure("schedulingLatency", "p99"), "p99 until scheduled"],
    [latencyFigure("queueLatency", "p99"), "p99 until the first attempt"],
    [number(RUN.apiCalls.perPod, 1), "API calls a pod"],
    ...DATA.makespans.map(([name, makespan]) => [makespan, `makespan of ${shortened(name, 30)}`]),
    ...Object.entries(RUN.counters).map(([name, count]) => [number(count), name]),
  ];
  return el(
    troubled ? "section.card.verdict.troubled" : "section.card.verdict",
    el("h2", headline),
    el("p", `${DATA.work}. ${counted(scheduled, "pod")} scheduled${fates}. `, found.length ? ["Findings: ", el("span.bad", joined(found, ", ")), "."] : troubled && "No findings."),
    figureRow(figures),
    RUN.lowerBounds.length > 0 && el("p.note", DATA.boundNote),
    figureRow(DATA.waste, "Wasted in targets that were not chosen"),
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
    "Why work waited",
    `All ${RUN.lowerBounds.includes("wait.mean") ? "≥" : ""}${seconds(RUN.waited.seconds)} of waiting. Time in the queue counts towards whatever kept the scheduler busy.`,
    el("ol.causes", shown.map(causeItem)),
    rest.length > 0 && el(
      "details", el("summary.facts", `${counted(rest.length, "smaller cause")}: ${restShare}`),
      el("ol.causes", rest.map(causeItem)),
    ),
  );
}

function teams() {
  const { headings, rows } = DATA.waits;
  return card(
    "Teams", "A wait is all the time between submission and finish in which a job or a lone pod was not running whole.",
    el("div.scrolls", table(headings, rows, [1, 2, 3, 4, 5, 6, 7])),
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
  const areas = Object.entries(states).filter(([, means]) => area(means) > 0.002 * whole)
    .map(([state, means]) => stacked(stateLook(state)[0], edges, means, stateLook(state)[1], ",.1f"));
  const markers = () => ({
    name: "scenario event", mode: "markers", x: events.map(([at]) => at), y: events.map(() => 0), cliponaxis: false,
    hovertext: events.map(([, text]) => text), hoverinfo: "text", marker: { symbol: "triangle-up", size: 9, color: theme("ink") },
  });
  const layout = { showlegend: true, hovermode: "x unified", xaxis: TIME_AXIS, yaxis: { title: { text: "pods" }, rangemode: "tozero" } };
  const figure = () => ({ data: events.length ? [...areas, markers()] : areas, layout });
  return card("The queue over time", "Waiting pods, by where they waited.", whole ? chart(figure) : empty("No pod waited."));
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
      name: `stall: ${cause}`, mode: "none", fill: "toself", fillcolor: causeColor(cause), opacity: 0.3, hoverinfo: "name",
      x: own.flatMap(({ start, end }) => [start, start, end, end, null]), y: own.flatMap(() => [0, top, top, 0, null]),
    };
  });
  const layout = { height: 260, showlegend: true, xaxis: TIME_AXIS, yaxis: { ticksuffix: " s", range: [0, top] } };
  return card(
    "Queue latency over time",
    "From creation to the first attempt, or to the end of the run. In a stall the scheduler waited in vain for a target.",
    chart(() => ({ data: [...stalls, pods], layout })),
  );
}

function cycle({ name, busy, edges, kinds, longest }) {
  const data = kinds.map(({ kind, title, means }) => stacked(title, edges, means, causeColor(kind), ".0%"));
  const layout = {
    height: 260, showlegend: true, hovermode: "x unified", xaxis: TIME_AXIS,
    yaxis: { tickformat: ".0%", range: [0, 1], title: { text: "share of the time" } },
  };
  const rows = longest.map(([pod, start, length, cost, title, target]) => [
    [podLink(pod), el("p.note", target ? `${title}, on ${target}` : title)], `${number(start, 1)} s`, seconds(length), seconds(cost),
  ]);
  return el(
    "div.pair",
    card(
      "What kept the scheduler busy", `It tries one pod at a time. In all, ${name} was busy ${percent(busy)} of the run.`,
      chart(() => ({ data, layout })),
    ),
    el("section.card.holds", el("h2", "The pods that blocked it longest"), table(["Pod", "At", "For", "Others waited"], rows, [1, 2, 3])),
  );
}

// Each has a key of the rows for its cells and for its totals, and the colours of low, middling and high cells.
const HEAT_MAPS = [
  { label: "Waits in Filter", cells: "waits", total: "waited", least: 10, unit: "seconds in all", hover: "a Filter wait of %{z:,.1f} s",
    light: ["#d6e5f7", "#7fb0e6", "#1f4f8a"], dark: ["#263c58", "#3b72b5", "#a9d0ff"] },
  { label: "Pods placed", cells: "placed", total: "pods", least: 1, unit: "pods in all", hover: "%{z} placed",
    light: ["#d8efd9", "#86c994", "#1d6b3a"], dark: ["#24452f", "#35854f", "#93e3ab"] },
];

function heatMapFigure(view, width) {
  const { edges, rows } = DATA.targets, y = rows.map((_, at) => at), narrow = width < NARROW;
  const [low, middle, high] = DARK.matches ? view.dark : view.light, split = narrow ? 0.68 : 0.84;
  const map = {
    type: "heatmap", x: edges, y, z: rows.map((row) => row[view.cells]), zmin: 0, ygap: 1, showscale: false,
    zmax: Math.max(view.least, ...rows.map((row) => Math.max(...row[view.cells]))),
    colorscale: [[0, theme("page")], [1e-6, low], [0.25, middle], [1, high]],
    text: rows.map((row) => row[view.cells].map(() => row.name)), hovertemplate: `%{text} at %{x:,.0f} s<br>${view.hover}<extra></extra>`,
  };
  const totals = {
    type: "bar", orientation: "h", xaxis: "x2", y, x: rows.map((row) => row[view.total]), marker: { color: middle },
    hovertemplate: `%{x:,.0f} ${view.unit}<extra></extra>`,
  };
  const layout = {
    height: 60 + rows.length * (rows.length > 20 ? 12 : 28), showlegend: false,
    xaxis: { ...TIME_AXIS, domain: [0, split], showgrid: false, tickangle: 0, nticks: narrow ? 3 : 0 },
    xaxis2: axis({ domain: [split + (narrow ? 0.08 : 0.02), 1], title: { text: view.unit }, rangemode: "tozero", tickangle: 0, nticks: narrow ? 3 : 4 }, 100),
    yaxis: {
      tickvals: y, ticktext: shortenedApart(rows.map(({ name }) => name), narrow ? 14 : 28), range: [rows.length - 0.5, -0.5],
      showgrid: false, tickfont: { size: rows.length > 20 ? 10 : 12 }, ticks: "", ticklabelstandoff: 6,
    },
  };
  return { data: [map, totals], layout };
}

function heatMap() {
  const { rows, count } = DATA.targets, node = el("div");
  function show(view) {
    chips.forEach((chip, at) => chip.setAttribute("aria-pressed", views[at] === view));
    return draw(node, (width) => heatMapFigure(view, width));
  }
  const views = DATA.hasCandidates ? HEAT_MAPS : HEAT_MAPS.slice(1);
  const chips = views.map((view) => Object.assign(el("button.chip", view.label), { onclick: () => show(view) }));
  drawings.push(() => show(HEAT_MAPS[rows.some((row) => row.waited) ? 0 : 1]));
  const some = count > rows.length ? ` These are the ${rows.length} of ${number(count)} that were waited on longest.` : "";
  return card("The targets", `A stronger colour is ${views.length > 1 ? "a longer wait in Filter, or " : ""}more pods placed.${some}`, el("div.controls", chips), node);
}

// In the order of the figures that each cluster has.
const COST_STATES = [["used", "#2e9670"], ["held", "#e0862c"], ["idle", "#a9b3be"]];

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
  const chips = byCluster.map((view) => Object.assign(el("button.chip", view.label), { onclick: () => show(view) }));
  drawings.push(() => show(byCluster[0]));
  return el(
    "div.pair.even",
    card(
      "Cost", "Up to the end of the run. Held is room taken in clusters that were not chosen.",
      table(["", ...states], rows, [1, 2, 3, 4]), notes.map((note) => el("p.facts", note)),
    ),
    card("Cost by cluster", "Those with the most held or idle come first.", el("div.controls", chips), node),
  );
}

function findings() {
  const items = DATA.checks.map((check) => el(
    "details",
    el("summary", el("span.bad", check.name), ` ${counted(check.count, "finding")}. `, check.meaning && `${check.meaning}. `, check.remedy && remedy(check.remedy)),
    table(["Pod", "What happened"], check.findings.map(({ pod, detail }) => [podLink(pod), detail])),
    check.count > check.findings.length && el("p.note", "The rest are in summary.json."),
  ));
  DATA.checks.forEach((check, at) => (items[at].open = check.count <= 5));
  VIEWS.set("finding", (name, { focus }) => {
    const item = items[DATA.checks.findIndex((check) => check.name === name)];
    if (item) item.open = true;
    if (item && focus) moveFocus(item.firstChild, item);
  });
  return card("Findings", "", items.length ? items : el("p.good", "No check found anything."));
}

// The first pod of a few checks, and the slowest pods. A PreBind race comes first, since only its timeline explains it.
function suggestedPods() {
  const raced = DATA.checks.filter((check) => check.name === "prebind-race");
  const found = [...raced, ...DATA.checks].map((check) => podFor(check.findings[0].pod));
  return [...[...new Set(found)].slice(0, 3), ...DATA.slowest];
}

async function page() {
  MAIN.append(header(), ...warnings(), verdict());
  if (RUN.pods.created) {
    if (DATA.waits.rows.length > 1) MAIN.append(teams());
    MAIN.append(causes(), el("div.pair", queue(), latency()));
    if (DATA.queueLatencies.length > 1) MAIN.append(queueLatency());
    MAIN.append(...DATA.cycles.map(cycle));
    if (DATA.targets.rows.length && END) MAIN.append(heatMap());
    if (DATA.cost.rows.length) MAIN.append(cost());
    await Promise.all([podSection(suggestedPods()), ...drawings.map((drawing) => drawing())]);
  }
  if (RUN.pods.created || DATA.checks.length) MAIN.append(findings());
  await showAddress({ focus: true });
}

page().then(ready);
