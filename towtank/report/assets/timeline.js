// The chart of one pod: a lane for the proxy pod, coloured by cause, and a lane for its candidate in each target.

// What became of a candidate: its labels, longest first, and its colours in the light and the dark theme.
// A stage without colours is drawn as an outline, since the target holds nothing for the pod then.
const STAGES = {
  "asked": [["not yet tried"], "#e9ecef", "#323a44"],
  "queued": [["not yet tried"], "#e9ecef", "#323a44"],
  "no quota": [["no quota"], "#c6cbd0", "#535b64"],
  "admitted": [["admitted"], "#cfe8cd", "#2f5234"],
  "no fit": [["unschedulable"], "#c6cbd0", "#535b64"],
  "not created": [["pod not created", "not created"], "#6b7178", "#b4b9bf"],
  "reserved": [["reserved"], "#a9dba6", "#39683f"],
  "retrying": [["retrying"], "#e0edb4", "#5e6e2c"],
  "held": [["deleted, but still holding room", "holding room"], "#93b04f", "#93b04f"],
  "bound": [["bound"], "#27874a", "#46b56c"],
  "finished": [[DATA.hasCandidates ? "delegate finished" : "pod finished", "finished", "done"]],
  "gone": [[DATA.hasCandidates ? "candidate deleted" : "copy deleted", "deleted"]],
};
// What the proxy did in a target: plotly's symbol, the legend's, and what it means.
const MARKS = {
  "attempt": ["triangle-down-open", "▽", "A scheduling cycle began"],
  "allowed": ["triangle-down", "▼", "The proxy allowed this candidate to bind"],
  "chosen": ["triangle-down", "▼", "The manager chose this worker"],
  "picked": ["triangle-down", "▼", "The source picked this target"],
  "stale read": ["x", "✖", "PreBind read a condition that no longer held, and gave up"],
  "stale refusal": ["circle-open", "○", "Filter read a refusal, though the candidate had room by now"],
  "no answer": ["square-open", "□", "The target did not answer"],
  "timed out": ["square", "■", "The proxy's wait timed out"],
  "error": ["diamond-open", "◇", "A call to the target failed"],
};
// Distances from the middle of a lane, in units of the y axis.
const ABOVE = -0.33, BELOW = 0.31;
const LABEL_SIZE = 11;

// Each entry lasts until the next.
function intervals(history, end) {
  return history.map((entry, at) => ({ ...entry, start: entry.at, end: history[at + 1]?.at ?? end }));
}

function proxyBars(pod) {
  return pod.spans.flatMap(({ start, end, state, cause, target }, at) => {
    const [where, color] = stateLook(state), before = pod.spans[at - 1], brief = where.replace(" as unschedulable", "");
    const name = cause?.title ?? "queued behind other pods", hover = cause ? `${where}: ${name}${target && ` (${target})`}` : name;
    const bar = cause
      ? { color: causeColor(cause.kind), labels: [hover, `${brief}: ${name}`, name, brief] }
      : { color, labels: [name, where] };
    const ran = before?.state === "starting" || ["stopped", "finishing"].includes(state);
    const gap = before && start - before.end > 0.002 && {
      y: 0, start: before.end, end: start,
      ...(ran
        ? { name: "running", labels: ["running"], hover: "Running" }
        : { name: "attempts left out", labels: ["more attempts"], hover: "More attempts: see towtank explain" }),
    };
    return [gap, { name, y: 0, start, end, hover, ...bar }].filter(Boolean);
  });
}

function targetBars(lane, y, followedUntil, chartEnd) {
  const names = lane.targets.join(", ") + (lane.count > lane.targets.length ? ", …" : "");
  const stages = intervals(lane.changes, followedUntil).map(({ what, note, start, end }, at) => {
    // A delegate that ran to its end is "gone" too, but keeps its node as the note.
    const stage = what === "gone" && note ? "finished" : what;
    const [labels, ...colors] = STAGES[stage] ?? [[stage], "#9aa3ad", "#7b8794"], whole = note ? `${labels[0]}: ${note}` : labels[0];
    const final = stage === "finished" && at === lane.changes.length - 1;
    return {
      name: labels[0], color: colors[Number(DARK.matches)], y, start, end: final ? chartEnd : end, final,
      labels: stage === "finished" ? labels : [whole, ...labels], hover: `${names}\n${whole}`,
    };
  });
  const conditions = intervals(lane.conditions, followedUntil).filter(({ what }) => what).map(({ what, start, end }) => ({
    name: `chaperon says ${what}`, color: what === "SchedulerError" ? theme("ink") : "#8d949c", y: y + BELOW, start, end,
    thin: true, labels: [], hover: `The chaperon says PodScheduled=False, ${what}`,
  }));
  return [...stages, ...conditions];
}

function podMarks(pod, spacing) {
  const mark = (name, at, y, note) => {
    const [symbol, glyph, text] = MARKS[name] ?? ["circle", "●", name];
    const color = name === "stale read" ? causeColor("prebind-race") : theme("ink");
    return { name, at, y, note, symbol, glyph, color, hover: note ? `${text} (${note})` : text };
  };
  const attempts = pod.spans.filter(({ state }, at) => state === "cycle" && pod.spans[at - 1]?.state !== "cycle");
  return [
    ...attempts.map(({ start }) => mark("attempt", start, ABOVE)),
    ...(pod.fate === "waiting" ? [] : [{ ...mark(pod.fate, pod.placed, 0), symbol: "diamond", glyph: "◆", hover: `The pod was ${pod.fate}` }]),
    ...pod.lanes.flatMap((lane, index) => (
      lane.marks.map(({ at, what, note }) => mark(what, at, (index + 1) * spacing + (what.startsWith("stale") ? BELOW : ABOVE), note))
    )),
  ];
}

// All that the chart holds, whatever its zoom. `spacing` is the distance between lanes.
function timelineOf(pod, spacing) {
  const last = Math.max(pod.ended, ...pod.lanes.flatMap((lane) => [...lane.changes, ...lane.marks].map(({ at }) => at)));
  const finishes = pod.lanes.flatMap((lane) => lane.changes.filter(({ what, note }) => what === "gone" && note));
  // The chart ends late enough for the word "finished" to fit.
  const length = Math.max(last - pod.created, 0.01), end = Math.max(last + 0.04 * length, ...finishes.map(({ at }) => at + 0.14 * length));
  // Targets are followed for a while after the wait, and not past the end of the run.
  const followedUntil = Math.max(last, Math.min(end, pod.ended + DATA.timelines.linger, DATA.summary.modelSeconds));
  return {
    range: [pod.created - 0.02 * length, end],
    bars: [...proxyBars(pod), ...pod.lanes.flatMap((lane, index) => targetBars(lane, (index + 1) * spacing, followedUntil, end))],
    marks: podMarks(pod, spacing),
  };
}

// The items that share a name, which is one entry of the legend.
function byName(items) {
  return [...new Set(items.map(({ name }) => name))].map((name) => items.filter((item) => item.name === name));
}

function barTrace(bars, pixelsPerSecond) {
  const [{ name, color, thin }] = bars;
  // A hairline parts neighbours of one colour, unless it would hide the bar.
  const line = color
    ? { color: theme("card"), width: bars.map(({ start, end }) => (!thin && (end - start) * pixelsPerSecond > 6 ? 0.6 : 0)) }
    : { color: theme("border"), width: 1 };
  return {
    type: "bar", orientation: "h", name, marker: { color: color ?? theme("card"), line }, width: thin ? 0.08 : 0.44, hoverinfo: "text",
    y: bars.map(({ y }) => y), base: bars.map(({ start }) => start), x: bars.map(({ start, end }) => end - start),
    hovertext: bars.map(({ hover, start, end, final }) => (
      final ? `${hover}\nat ${number(start, 2)} s` : `${hover}\n${number(start, 2)} to ${number(end, 2)} s (${seconds(end - start)})`
    )),
  };
}

function markTrace(marks) {
  const [{ name, symbol, color }] = marks, open = symbol.endsWith("open");
  return {
    mode: "markers", name, x: marks.map(({ at }) => at), y: marks.map(({ y }) => y), hoverinfo: "text",
    marker: { symbol, color, size: name === "attempt" ? 7 : open ? 9 : 12, line: { width: open ? 1.3 : 1, color: theme("card") } },
    hovertext: marks.map(({ hover, at }) => `${hover}\nat ${number(at, 2)} s`),
  };
}

// Each bar gets the longest of its labels that fits into the part of it that is in view.
function labelTrace(bars, [from, to], pixelsPerSecond) {
  const labels = bars.map(({ start, end, y, color, labels: choices }) => {
    const left = Math.max(start, from), right = Math.min(end, to), room = (right - left) * pixelsPerSecond - 6;
    const text = room > 12 && choices.find((choice) => !choice.includes("\n") && textWidth(choice, LABEL_SIZE) <= room);
    return { x: (left + right) / 2, y, text, color: color ? textColorOn(color) : theme("muted") };
  }).filter(({ text }) => text);
  const [x, y, text, color] = ["x", "y", "text", "color"].map((key) => labels.map((label) => label[key]));
  return { mode: "text", name: "labels", x, y, text, textfont: { size: LABEL_SIZE, color }, hoverinfo: "skip" };
}

// The caption of a stale read, which is moved and wrapped to stay inside the chart.
function staleReadCaption({ note }, pixel, plotWidth) {
  const text = wrapped(`stale read: PreBind saw the old ${note} and gave up`, plotWidth < NARROW ? Math.min(240, plotWidth - 8) : plotWidth);
  const half = Math.max(...text.split("\n").map((line) => textWidth(line))) / 2 + 4;
  return {
    xref: "paper", x: Math.min(Math.max(pixel, half), plotWidth - half) / plotWidth, xanchor: "center",
    yref: "paper", y: 1, yanchor: "bottom", showarrow: false, text, font: { color: theme("ink") },
  };
}

function laneNames(pod, length) {
  return [
    `${DATA.hasCandidates && pod.lanes.length ? "proxy pod" : "pod"} in ${shortened(pod.source, length - 4)}`,
    ...shortenedApart(pod.lanes.map(({ targets }) => targets[0]), length)
      .map((name, at) => (pod.lanes[at].count > 1 ? `${name} and ${pod.lanes[at].count - 1} alike` : name)),
  ];
}

// `zoom` is the range of seconds in view, or null for all.
function timelineFigure(pod, width, zoom) {
  // On a phone a lane's name stands above it, which leaves the whole width to the bars.
  const narrow = width < NARROW, names = laneNames(pod, narrow ? 30 : 24), spacing = narrow ? 1.35 : 1;
  const { bars, marks, range: whole } = timelineOf(pod, spacing), range = zoom ?? whole, [from, to] = range;
  const left = narrow ? 8 : Math.max(...names.map((name) => textWidth(name))) + 14, right = 12;
  const plotWidth = width - left - right, pixelsPerSecond = plotWidth / (to - from);
  const marksInView = marks.filter(({ at }) => at >= from && at <= to), staleReads = marksInView.filter(({ name }) => name === "stale read");
  const captions = staleReads.slice(0, 1).map((read) => staleReadCaption(read, (read.at - from) * pixelsPerSecond, plotWidth));
  const top = marks.some(({ name }) => name === "stale read") ? (plotWidth < NARROW ? 38 : 22) : 4;
  const headings = names.map((text, lane) => ({
    xref: "paper", x: 0, xanchor: "left", y: lane * spacing - 0.42, yanchor: "bottom", showarrow: false, text, borderpad: 0,
    bgcolor: theme("card"), font: { color: theme("ink") },
  }));
  const layout = {
    height: top + 36 + 56 * spacing * names.length, margin: { l: left, r: right, t: top, b: 26 },
    barmode: "overlay", hovermode: "closest", dragmode: "zoom", showlegend: false, uirevision: false,
    annotations: [...captions, ...(narrow ? headings : [])],
    shapes: staleReads.map(({ at, y, color }) => ({ type: "line", x0: at, x1: at, y0: -0.8, y1: y, line: { color, width: 1.5, dash: "dot" } })),
    xaxis: { range, ticksuffix: " s", automargin: false, tickangle: 0, nticks: Math.floor(plotWidth / 70) },
    yaxis: {
      tickvals: [...names.keys()], ticktext: names, showticklabels: !narrow, range: [(names.length - 1) * spacing + 0.5, narrow ? -0.8 : -0.55],
      showgrid: false, showline: false, fixedrange: true, automargin: false, tickfont: { color: theme("ink") }, ticklabelstandoff: 6,
    },
  };
  const data = [
    ...byName(bars).map((alike) => barTrace(alike, pixelsPerSecond)), labelTrace(bars, range, pixelsPerSecond), ...byName(marks).map(markTrace),
  ];
  const barsInView = bars.filter(({ start, end }) => (Math.min(end, to) - Math.max(start, from)) * pixelsPerSecond >= 1);
  return { data, layout, config: { doubleClick: "autosize" }, legend: legendOf(barsInView, marksInView) };
}

// plotly's own legend would take more room than the chart. Outlines look alike, so their labels tell them apart.
function legendOf(bars, marks) {
  const outlines = byName(bars.filter(({ color }) => !color)).map(([{ name }]) => name).join(", or ");
  return [
    ...byName(bars.filter(({ color }) => color)).map(([{ name, color }]) => el("span", swatch(color), name)),
    ...(outlines ? [el("span", el("span.swatch.outline"), outlines)] : []),
    ...byName(marks).map(([{ name, glyph, color }]) => el("span", styled(el("i", glyph), { color }), name)),
  ];
}
