// One pod: the proxy and its candidates on one time axis. towtank/report/timelines.py packs the data.

const STATES = {
  arriving: ["arriving", "#c3ccd6"], gated: ["gated", "#b07cc6"], queued: ["queued", "#f0b95c"],
  cycle: ["in its cycle", "#2f6fbd"], binding: ["binding", "#3aa6b9"], backoff: ["in backoff", "#e58f7a"],
  asleep: ["asleep", "#b9a5de"], unqueued: ["in no queue", "#4d5866"],
};
const STAGES = {
  "asked": ["not yet tried", "#dbe1e8"], "queued": ["not yet tried", "#dbe1e8"], "no fit": ["no node fits", "#c9d1da"],
  "not created": ["pod not created", "#f0a3a3"], "reserved": ["reserved", "#9fd6bd"], "bound": ["bound", "#2e9670"],
  "retrying": ["retrying", "#f3d9a4"], "held": ["deleted, holding room", "#dfe8b8"],
};
const MARKS = {
  "allowed": ["triangle-down", INK, "The proxy allowed this candidate"],
  "stale read": ["x", ALARM, "PreBind read a condition that no longer held, and gave up"],
  "stale refusal": ["circle-open", ALARM, "Filter read a refusal, though the candidate had room by now"],
  "no answer": ["square-open", ALARM, "The target did not answer"],
  "timed out": ["square", ALARM, "The proxy's wait timed out"],
  "error": ["diamond-open", ALARM, "A call to the target failed"],
};
const GLYPHS = {
  "triangle-down": "▼", "x": "✖", "circle-open": "○", "square-open": "□", "square": "■", "diamond-open": "◇", "diamond": "◆",
};
const FATES = { waiting: "still waiting after", deleted: "deleted after waiting", refused: "refused after" };

async function unpackPods() {
  const text = atob(DATA.timelines.packed), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const lines = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  return new Map(lines.split("\n").filter(Boolean).map((line) => [JSON.parse(line)[0], line]));
}

function readPod(line) {
  const [name, created, waited, fate, source, cluster, node, attempts, spans, shares, lanes, unshown] = JSON.parse(line);
  const time = (since) => (created + since) / 1000;
  const timed = (history) => history.map(([at, what, note]) => ({ at: time(at), what, note }));
  const causes = DATA.timelines.causes;
  return {
    name, fate, source, cluster, node, attempts, unshown, created: time(0), ended: time(waited), waited: waited / 1000,
    spans: spans.map(([start, end, state, cause, target]) => (
      { start: time(start), end: time(end), state, cause: causes[cause], target }
    )),
    shares: shares.map(([cause, total, queued, holder, target]) => (
      { cause: causes[cause], total: total / 1000, queued: queued / 1000, holder, target }
    )),
    lanes: lanes.map(([targets, count, changes, conditions, marks]) => (
      { targets, count, changes: timed(changes), conditions: timed(conditions), marks: timed(marks) }
    )),
  };
}

function causeText(cause, target) {
  return cause.text.replace("{targets}", () => target || "a target");
}

// Each entry lasts until the next.
function stretches(history, horizon) {
  return history.map((entry, at) => ({ ...entry, start: entry.at, end: history[at + 1]?.at ?? horizon }));
}

function timelineFigure(pod) {
  const last = Math.max(pod.ended, ...pod.lanes.flatMap((lane) => [...lane.changes, ...lane.marks].map(({ at }) => at)));
  const margin = Math.max(last - pod.created, 0.01) * 0.04, horizon = last + margin;
  // Targets are followed for a while after the wait, and not past the end of the run.
  const known = Math.max(last, Math.min(horizon, pod.ended + DATA.timelines.linger, DATA.summary.modelSeconds));
  const traces = new Map(), shapes = [], annotations = [];

  function bar([name, color], y, { start, end }, label, hover, width = 0.46) {
    if (!traces.has(name)) {
      traces.set(name, {
        type: "bar", orientation: "h", name, marker: { color }, y: [], base: [], x: [], width: [], text: [], hovertext: [],
        hoverinfo: "text", textposition: "inside", insidetextanchor: "middle", textangle: 0, constraintext: "none",
        textfont: { size: 11 },
      });
    }
    const trace = traces.get(name), share = (end - start) / (horizon - pod.created);
    trace.y.push(y);
    trace.base.push(start);
    trace.x.push(end - start);
    trace.width.push(width);
    trace.text.push(label.find((text) => text.length * 6 + 8 < share * (MAIN.clientWidth - 260)) ?? "");
    trace.hovertext.push(`${hover}\n${number(start, 2)} to ${number(end, 2)} s (${seconds(end - start)})`);
  }

  function mark(name, [symbol, color], x, y, hover) {
    if (!traces.has(name)) {
      const marker = { symbol, color, size: 11, line: { width: symbol.endsWith("open") ? 2 : 1, color: "white" } };
      traces.set(name, { mode: "markers", name, marker, x: [], y: [], hovertext: [], hoverinfo: "text" });
    }
    const trace = traces.get(name);
    trace.x.push(x);
    trace.y.push(y);
    trace.hovertext.push(`${hover}\nat ${number(x, 2)} s`);
  }

  pod.spans.forEach((span, at) => {
    const [state] = STATES[span.state], why = span.cause?.title;
    const hover = why ? `${state}: ${why}${span.target && ` (${span.target})`}` : "queued behind other pods";
    bar(STATES[span.state], 0, span, [hover, state], hover);
    const before = pod.spans[at - 1];
    if (span.state === "cycle" && before?.state !== "cycle") {
      mark("attempt", ["triangle-down", "#2f6fbd"], span.start, -0.33, "A scheduling cycle began");
    }
    if (before && span.start - before.end > 0.002) {
      const gap = { start: before.end, end: span.start };
      bar(["left out", "#f4f6f9"], 0, gap, ["more attempts"], "More attempts: see towtank explain");
    }
  });
  if (pod.fate !== "waiting") mark(pod.fate, ["diamond", INK], pod.ended, 0, `The pod was ${pod.fate}`);

  pod.lanes.forEach((lane, index) => {
    const y = index + 1, names = lane.targets.join(", ") + (lane.count > lane.targets.length ? ", …" : "");
    for (const change of stretches(lane.changes, known).filter(({ what }) => what in STAGES)) {
      const [stage] = STAGES[change.what], label = change.note ? `${stage}: ${change.note}` : stage;
      bar(STAGES[change.what], y, change, [label, stage], `${names}\n${label}`);
    }
    for (const condition of stretches(lane.conditions, known).filter(({ what }) => what)) {
      const look = [`chaperon says ${condition.what}`, condition.what === "SchedulerError" ? ALARM : "#7b8794"];
      bar(look, y + 0.31, condition, [], `The chaperon says PodScheduled=False, ${condition.what}`, 0.09);
    }
    for (const { at, what, note } of lane.marks) {
      mark(what, MARKS[what], at, what.startsWith("stale") ? y + 0.31 : y - 0.33, MARKS[what][2] + (note && ` (${note})`));
      if (what !== "stale read") continue;
      shapes.push({ type: "line", x0: at, x1: at, y0: -0.5, y1: y + 0.31, line: { color: ALARM, width: 1.5, dash: "dot" } });
      if (annotations.length) continue;
      annotations.push({
        x: at, y: -0.5, yanchor: "bottom", xanchor: at > (pod.created + horizon) / 2 ? "right" : "left", showarrow: false,
        text: `stale read: PreBind saw the old ${note} and gave up`, font: { color: ALARM, size: 12 },
      });
    }
  });

  const rows = [
    `${pod.lanes.length ? "proxy pod" : "pod"} in ${shortened(pod.source, 20)}`,
    ...pod.lanes.map(({ targets, count }) => shortened(targets[0], 22) + (count > 1 ? ` and ${count - 1} alike` : "")),
  ];
  const layout = {
    height: 64 + 56 * rows.length, barmode: "overlay", hovermode: "closest", showlegend: false, shapes, annotations,
    xaxis: { range: [pod.created - margin / 4, horizon], ticksuffix: " s" },
    yaxis: {
      tickvals: rows.map((_, y) => y), ticktext: rows, range: [rows.length - 0.45, -0.9], showgrid: false,
      fixedrange: true, tickfont: { color: INK }, ticklabelstandoff: 6,
    },
  };
  return [[...traces.values()], layout];
}

// plotly's own legend would take more room than the chart.
function legendItems(traces, { xaxis: { range: [from, to] } }) {
  const visible = traces.filter((trace) => trace.type && trace.x.some((length) => length > 0.002 * (to - from)));
  return [
    ...visible.map(({ name, marker }) => el("span", swatch(marker.color), name)),
    ...traces.filter((trace) => !trace.type).map(({ name, marker }) => (
      el("span", styled(el("i", GLYPHS[marker.symbol]), { color: marker.color }), name)
    )),
  ];
}

function podFacts(pod) {
  const fate = FATES[pod.fate] ?? `scheduled on ${pod.cluster}${pod.node && ` (node ${pod.node})`} after`;
  const unshown = pod.unshown ? ` ${counted(pod.unshown, "more target")}: see towtank explain.` : "";
  return `${fate} ${seconds(pod.waited)} and ${counted(pod.attempts, "attempt")}.${unshown}`;
}

function podShares(pod) {
  const rows = pod.shares.filter(({ total }) => total > 0 && total >= 0.01 * pod.waited).map((share) => {
    const behind = share.holder && share.holder !== pod.name && [", longest behind ", podLink(share.holder)];
    return [
      [swatch(causeColor(share.cause.kind)), share.cause.title],
      [causeText(share.cause, DATA.routine.includes(share.cause.kind) && pod.lanes.length > 1 ? "the targets" : share.target),
        share.queued > 0 && el("p.note", `${seconds(share.queued)} of it in the queue`, behind)],
      seconds(share.total),
      percent(share.total / pod.waited),
    ];
  });
  return rows.length > 0 && table(["Cause", "What happened", "Wait", "Share"], rows, [2, 3]);
}

let choosePod = () => {};

function podLink(name) {
  const link = el("button.link", shortened(name, 60));
  link.onclick = () => choosePod(name, { scroll: true });
  return link;
}

async function podSection(suggested) {
  const section = card("One pod's timeline", "The proxy and its candidates on one time axis. Drag to zoom.");
  section.id = "pod";
  MAIN.append(section);
  const pods = await unpackPods();
  if (!pods.size) return section.append(el("p.empty", "No pods were submitted."));

  const input = el("input"), options = el("datalist"), facts = el("p"), chart = el("div");
  const legend = el("div.legend"), shares = el("div.shares");
  options.id = "pod-names";
  Object.entries({ list: options.id, placeholder: "Any pod's name", "aria-label": "Pod", type: "search" })
    .forEach(([name, value]) => input.setAttribute(name, value));
  const names = [...new Set(suggested)].filter((name) => pods.has(name)).slice(0, 7);
  const chips = names.map((name) => Object.assign(el("button.chip", shortened(name, 30)), { onclick: () => choosePod(name) }));
  section.append(el("div.controls", input, options, chips), facts, chart, legend, shares);

  function offer() {
    const matches = [...pods.keys()].filter((name) => name.includes(input.value)).slice(0, 50);
    options.replaceChildren(...matches.map((value) => Object.assign(el("option"), { value })));
  }

  choosePod = async (name, { scroll = false } = {}) => {
    chips.forEach((chip, at) => chip.setAttribute("aria-pressed", names[at] === name));
    if (scroll) section.scrollIntoView({ behavior: "smooth" });
    chart.hidden = !pods.has(name);
    if (chart.hidden) {
      const full = pods.size < DATA.summary.pods.created;
      facts.replaceChildren(full ? `This page had no room for "${name}": try towtank explain.` : `The run has no pod "${name}".`);
      legend.replaceChildren();
      return shares.replaceChildren();
    }
    const pod = readPod(pods.get(name));
    if (input.value !== name) input.value = "";
    facts.replaceChildren(el("b", `${name}:`), ` ${podFacts(pod)}`);
    shares.replaceChildren(podShares(pod) || "");
    const figure = timelineFigure(pod);
    legend.replaceChildren(...legendItems(...figure));
    await draw(chart, ...figure);
    section.dataset.pod = name;
  };
  input.oninput = () => (pods.has(input.value) ? choosePod(input.value) : offer());
  // Not on "change": that also comes with a click elsewhere, and would redraw the link under the pointer.
  input.onkeydown = ({ key }) => {
    if (key === "Enter" && input.value.trim()) choosePod(input.value.trim());
  };
  offer();
  await choosePod(names[0] ?? pods.keys().next().value);
}
